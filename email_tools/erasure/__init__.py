"""Deletes an agent, an inbox or an integration with all that belongs to it, or erases a person's mail.

`start` hides the thing and queues an `Erasure`. `worker` then runs that job's steps, which `deleted_rows` and
`person` list, and `sqlite_files` clears what they leave in SQLite's files. Retention uses `mail` too.
"""

from email_tools.erasure.start import delete_agent, delete_inbox, delete_integration, erase_address

__all__ = ["delete_agent", "delete_inbox", "delete_integration", "erase_address"]
