"""Drafts that a person finishes and sends in their own mail program. See docs/drafts.md.

Such a draft is an `OutboundMessage` with the status `draft`, which no worker sends, and a `FolderDraft` that
says where it is on the server. The modules, in the order in which a draft meets them:

1. `placement` decides whether a draft goes to a mailbox, and records it.
2. `writing` has the jobs that append it to the Drafts folder, and remove it again after a cancellation.
3. `versions` finds it in that folder, or the version that a person has saved in its place.
4. `sent_mail` recognises it among the mail that people have sent.
5. `fate` runs in each poll, and makes a draft that has left the folder `sent` or `cancelled`.

`notes` tells agents and admins where a draft is, and what holds it up.
"""
