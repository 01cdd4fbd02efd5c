"""Changes nothing. It only makes a new database get django-oauth-toolkit's tables before Mailward's.

Each of that library's migrations rebuilds the state of every model that is related to User. Run last, they
would take a third of the first `migrate`. Django starts with the alphabetically first app, which is this one.
"""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("activity", "0009_listener_index"),
        ("oauth2_provider", "0022_refreshtoken_token_family_index"),
    ]
