"""Django's `changepassword`, with an entry in the activity log."""

import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword

from activity.log import record_change


class Command(changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> str:
        result = super().handle(*args, **options)
        username = options["username"] or getpass.getuser()
        record_change("command line", "user", username, {"password": "changed"})
        return str(result)
