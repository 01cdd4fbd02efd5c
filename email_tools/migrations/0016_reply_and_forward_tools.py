from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def seed(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for name in ("reply_email", "forward_email"):
        apps.get_model("email_tools", "Tool").objects.get_or_create(name=name)


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0015_several_to_addresses")]
    operations = [migrations.RunPython(seed, migrations.RunPython.noop)]
