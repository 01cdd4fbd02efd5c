import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0002_tools"),
        ("integrations", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="RateWindow",
            fields=[
                (
                    "integration",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="integrations.integration",
                    ),
                ),
                ("limit", models.PositiveIntegerField()),
                ("remaining", models.PositiveIntegerField()),
                ("resets_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="outboundfile",
            name="pending_url",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="outboundmessage",
            name="awaits_files",
            field=models.BooleanField(null=True),
        ),
    ]
