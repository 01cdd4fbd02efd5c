from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def seed(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("email_tools", "Tool").objects.get_or_create(name="wait_for_email")


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0010_fill_thread_addresses")]
    operations = [migrations.RunPython(seed, migrations.RunPython.noop)]
