from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

NAMES = [
    "send_email",
    "check_email_status",
    "cancel_email",
    "confirm_action",
    "commit_action",
    "check_email",
    "read_email",
    "read_attachment",
]


def seed(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for name in NAMES:
        apps.get_model("email_tools", "Tool").objects.get_or_create(name=name)


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0001_initial")]
    operations = [migrations.RunPython(seed, migrations.RunPython.noop)]
