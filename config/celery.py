"""The Celery app: its queues, beat's schedule and the broker.

A task message only wakes a worker. The work is in the database, so losing the broker loses no work.
"""

from typing import Any

from celery import Celery
from celery.schedules import crontab
from django.conf import settings

from activity import tasks as activity_tasks
from config import tasks as config_tasks
from email_tools import tasks as outbox_tasks
from inboxes import tasks as inbox_tasks
from integrations.queue.wakeups import Task
from integrations.tasks import heartbeat

# The queues of each worker process. They are separate so that parsing a large mailbox never slows a send.
WORKER_GROUPS = {"send": ["send", "notify"], "poll": ["poll"]}
QUEUE_OF_APP = {"email_tools": "send", "activity": "notify", "inboxes": "poll", "config": "poll"}
SWEEP_SECONDS = 2


def _route(name: str, args: Any, *_: Any, **__: Any) -> dict[str, str]:
    """Choose a task's queue by its app. A worker's heartbeat goes back to that worker's own queue."""
    if name == heartbeat.name:
        component = args[0]
        return {"queue": component if component in WORKER_GROUPS else "notify"}
    if name == outbox_tasks.erase.name:  # It can keep a process busy for minutes.
        return {"queue": "poll"}
    app_label = name.partition(".")[0]
    return {"queue": QUEUE_OF_APP[app_label]}


def _periodic(task: Task[[]], schedule: int | crontab, *, expires: int) -> dict[str, Any]:
    """Build an entry of beat's schedule. `expires` keeps runs from piling up while no worker is running."""
    return {task.name: {"task": task.name, "schedule": schedule, "options": {"expires": expires}}}


app = Celery("mailward", fixups=[])
app.set_default()
app.conf.update(
    task_routes=[_route],
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    # No prefetch limit. With one, the thread pool takes more tasks only on its event loop's next pass.
    worker_prefetch_multiplier=0,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        **_periodic(outbox_tasks.sweep, SWEEP_SECONDS, expires=10),
        **_periodic(activity_tasks.sweep, SWEEP_SECONDS, expires=10),
        **_periodic(inbox_tasks.sweep_pending_fetches, SWEEP_SECONDS, expires=10),
        **_periodic(inbox_tasks.sweep_write_back, SWEEP_SECONDS, expires=10),
        **_periodic(inbox_tasks.sweep_polls, crontab(), expires=60),
        **_periodic(inbox_tasks.sweep_history, 5, expires=5),
        **_periodic(inbox_tasks.rebuild_search_entries, 10, expires=10),
        **_periodic(activity_tasks.count_mail, 30, expires=30),
        **_periodic(config_tasks.index_sent_mail, 10, expires=10),
        **_periodic(config_tasks.clean_up, crontab(minute="*/10"), expires=600),
    },
)
if settings.MAILWARD_REDIS_URL:
    app.conf.broker_url = settings.MAILWARD_REDIS_URL
    app.conf.broker_transport_options = {
        "socket_timeout": 5,
        "socket_connect_timeout": 5,
        "socket_keepalive": True,
        # Reconnect every second, not after growing pauses, so that work resumes as soon as Redis is back.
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
