from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def seed(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for name in ("list_threads", "read_thread"):
        apps.get_model("email_tools", "Tool").objects.get_or_create(name=name)


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0011_wait_for_email_tool")]
    operations = [migrations.RunPython(seed, migrations.RunPython.noop)]
