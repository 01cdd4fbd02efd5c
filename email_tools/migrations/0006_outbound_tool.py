from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("email_tools", "0005_scope_threads")]
    operations = [
        migrations.AddField(
            model_name="outboundmessage", name="tool", field=models.CharField(max_length=64, null=True)
        ),
    ]
