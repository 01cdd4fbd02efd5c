"""The Celery app. Tasks only wake workers: what is to be done is in the database."""

from typing import Any

from celery import Celery
from celery.schedules import crontab
from django.conf import settings

# A worker process serves one group, so that parsing a large mailbox never competes with a send.
WORKER_GROUPS = {"send": ["send", "notify"], "poll": ["poll"]}
SWEEP_SECONDS = 2


def _route(name: str, args: Any, *_: Any, **__: Any) -> dict[str, str]:
    if name == "integrations.heartbeat":
        return {"queue": args[0] if args[0] in WORKER_GROUPS else "notify"}
    return {"queue": {"email_tools": "send", "activity": "notify"}.get(name.partition(".")[0], "poll")}


def _every(task: str, schedule: Any, expires: int) -> dict[str, Any]:
    return {task: {"task": task, "schedule": schedule, "options": {"expires": expires}}}


app = Celery("mailward", fixups=[])
app.set_default()
app.conf.update(
    imports=[
        "integrations.tasks",
        "activity.tasks",
        "inboxes.tasks.notices",
        "inboxes.tasks.polls",
        "email_tools.tasks",
        "config.tasks",
    ],
    task_routes=[_route],
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    # With a limit, the threads pool waits for its event loop's next pass before it takes more.
    worker_prefetch_multiplier=0,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        **_every("email_tools.sweep", SWEEP_SECONDS, expires=10),
        **_every("activity.sweep", SWEEP_SECONDS, expires=10),
        **_every("inboxes.sweep_notices", SWEEP_SECONDS, expires=10),
        **_every("inboxes.poll_due", crontab(), expires=60),
        **_every("config.tidy", crontab(minute="*/10"), expires=600),
    },
)
if settings.MAILWARD_REDIS_URL:
    app.conf.broker_url = settings.MAILWARD_REDIS_URL
    app.conf.broker_transport_options = {
        "socket_timeout": 5,
        "socket_connect_timeout": 5,
        "socket_keepalive": True,
        # Every second, instead of Celery's growing pauses, so that work resumes with the broker.
        "interval_start": 1,
        "interval_step": 0,
        "max_retries": 1,
    }
else:
    app.conf.broker_url = "folder://localhost"
    app.conf.broker_transport = "config.ops.folder_broker:Transport"
    app.conf.broker_transport_options = {
        "folder": str(settings.MAILWARD_DATA_DIR / "broker"),
        "polling_interval": 0.05,
    }
