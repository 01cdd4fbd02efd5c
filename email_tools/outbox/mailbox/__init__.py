"""The provider `mailbox`, which sends through an inbox's own SMTP service. See docs/smtp.md.

It is not in `integrations.providers`, because that app may not import `inboxes`.
"""
