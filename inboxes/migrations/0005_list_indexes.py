"""Builds the new indexes on large tables. Doing so after they are filled is much faster than before."""

from django.db import migrations, models

import integrations.lib.address_filter
from integrations.migration_operations import AddTogether


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0006_fill_thread_addresses"),
        ("inboxes", "0004_fill_unread_and_backfill"),
    ]

    operations = [
        AddTogether(
            [
                migrations.AddIndex(
                    model_name="message",
                    index=models.Index(
                        integrations.lib.address_filter.Domain("sender"),
                        models.F("id"),
                        name="message_sender_domain",
                    ),
                ),
                migrations.AddIndex(
                    model_name="message",
                    index=models.Index(
                        condition=models.Q(("size__gte", 0)),
                        fields=["inbox", "received_at", "id"],
                        name="message_list",
                    ),
                ),
                migrations.AddIndex(
                    model_name="message",
                    index=models.Index(
                        condition=models.Q(("size__gte", 0)),
                        fields=["sender", "received_at", "id"],
                        name="message_sender_list",
                    ),
                ),
                migrations.AddIndex(
                    model_name="message",
                    index=models.Index(
                        condition=models.Q(("problem__gt", "")),
                        fields=["inbox", "received_at", "id"],
                        name="message_flagged_list",
                    ),
                ),
                migrations.AddIndex(
                    model_name="message",
                    index=models.Index(
                        condition=models.Q(("automated", True)),
                        fields=["inbox", "received_at", "id"],
                        name="message_automated_list",
                    ),
                ),
                migrations.AddIndex(
                    model_name="message",
                    index=models.Index(
                        condition=models.Q(("sender_verified", True)),
                        fields=["inbox", "received_at", "id"],
                        name="message_verified_list",
                    ),
                ),
                migrations.AddIndex(
                    model_name="words",
                    index=models.Index(fields=["inbox_id", "language", "message"], name="words_language"),
                ),
                migrations.AddIndex(
                    model_name="unread",
                    index=models.Index(fields=["agent", "received_at", "message"], name="unread_list"),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("inbox__isnull", False)),
                        fields=["inbox", "last_activity_at", "id"],
                        name="thread_latest",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("inbox__isnull", False)),
                        fields=["inbox", "status", "last_activity_at", "id"],
                        name="thread_status",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("automated", True)),
                        fields=["inbox", "last_activity_at", "id"],
                        name="thread_automated",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("automated", False), ("inbox__isnull", False)),
                        fields=["inbox", "last_activity_at", "id"],
                        name="thread_human",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("agent__isnull", False)),
                        fields=["agent", "last_activity_at", "id"],
                        name="thread_agent_latest",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("agent__isnull", False)),
                        fields=["agent", "status", "last_activity_at", "id"],
                        name="thread_agent_status",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("automated", False), ("inbox__isnull", False)),
                        fields=["inbox", "status", "last_activity_at", "id"],
                        name="thread_human_status",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("given_up_mail_id", None), ("open_since__isnull", False)),
                        fields=["inbox", "open_since", "id"],
                        name="thread_queue",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(
                            ("given_up_mail_id", None), ("unanswered_verified__isnull", False)
                        ),
                        fields=["inbox", "open_since", "id"],
                        name="thread_queue_verified",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(
                            ("given_up_mail_id", None), ("open_since__lt", models.F("unanswered_at"))
                        ),
                        fields=["inbox", "unanswered_at", "id"],
                        name="thread_queue_several_mails",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("given_up_mail_id__isnull", False)),
                        fields=["inbox", "given_up_mail_id", "id"],
                        name="thread_given_up",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("status", ""), _negated=True),
                        fields=["last_activity_at", "id"],
                        name="thread_all",
                    ),
                ),
                migrations.AddIndex(
                    model_name="thread",
                    index=models.Index(
                        condition=models.Q(("status", ""), _negated=True),
                        fields=["status", "last_activity_at", "id"],
                        name="thread_all_status",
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
            ]
        ),
    ]
