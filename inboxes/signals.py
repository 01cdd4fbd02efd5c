"""Lets `email_tools`, which this app may not import, take part in the transaction that stores mail."""

from django.dispatch import Signal

# Sent by `ingest` with `inbox` and the new `messages`, oldest first, while the inbox is locked.
mail_stored = Signal()
