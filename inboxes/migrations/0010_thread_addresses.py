import django.db.models.deletion
from django.db import migrations, models

import integrations.lib.address_filter


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0009_search_entries"),
        ("integrations", "0002_agent_timezone"),
    ]

    operations = [
        migrations.CreateModel(
            name="ThreadAddress",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.TextField()),
                ("agent_id", models.BigIntegerField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="thread",
            name="thread_human_open",
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("automated", False), ("inbox__isnull", False)),
                fields=["inbox", "status", "last_activity_at", "id"],
                name="thread_human_status",
            ),
        ),
        migrations.AddField(
            model_name="threadaddress",
            name="thread",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="inboxes.thread",
            ),
        ),
        migrations.AddIndex(
            model_name="threadaddress",
            index=models.Index(fields=["address", "thread"], name="thread_address"),
        ),
        migrations.AddIndex(
            model_name="threadaddress",
            index=models.Index(
                integrations.lib.address_filter.Domain("address"),
                models.F("thread"),
                name="thread_address_domain",
            ),
        ),
        migrations.AddConstraint(
            model_name="threadaddress",
            constraint=models.UniqueConstraint(
                fields=("thread", "address", "agent_id"), name="thread_address_once"
            ),
        ),
    ]
