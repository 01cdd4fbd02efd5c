from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def seed(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("email_tools", "Tool").objects.get_or_create(name="update_thread")


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0008_fill_thread_state")]
    operations = [migrations.RunPython(seed, migrations.RunPython.noop)]
