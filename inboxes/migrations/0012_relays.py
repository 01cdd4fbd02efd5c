"""Adds the setting that names the senders who pass on other people's mail."""

from django.db import migrations

import integrations.fields


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0011_waiter_count"),
    ]

    operations = [
        migrations.AddField(
            model_name="inbox",
            name="relays",
            field=integrations.fields.AllowlistField(
                blank=True,
                db_default=[],
                default=list,
                help_text="Senders that pass on other people's mail, such as a Google Group or a contact form. Their mail is answered to its Reply-To.",
            ),
        ),
    ]
