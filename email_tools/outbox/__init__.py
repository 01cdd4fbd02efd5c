"""The outbox: everything that happens to a mail between `send_email` and its delivery.

Each mail is an `OutboundMessage` row, and that table is the queue. The modules, in the order in which
a mail meets them:

In the web request. A mail that is refused here is not stored, and the caller gets the error.

1. `compose` builds an unsaved mail from the call's arguments and checks it against the rules in
   `email_tools.policy`. It uses `headers`, `delays` and `attachments`.
2. `accept` returns the earlier mail if the call is a repeat (`duplicates`). Otherwise it checks the rate
   limits under a lock, and has `enqueue` store the mail as `queued`, `scheduled` or `pending_approval`.
   A mail with the status `draft` goes no further here: `email_tools.drafts` leaves it to a person.

In a worker. A mail that is refused here ends as `failed`, with the reason on its timeline.

3. `fetching` downloads any attachment URLs that had to wait for a person's approval.
4. `claim` checks the rules again, because they may have changed, and leases the mail as `sending`. The
   lease reserves it for one worker for a limited time. `pacing` says how many mails the provider's rate
   limit allows now.
5. `worker` has `render` build the mail, and calls the provider, which answers with one of four outcomes.
6. `status` records an `Accepted` outcome: the mail is `sent`. `retry` handles the other three. `Refused`
   mail is `failed`, and `Deferred` mail is retried for 24 hours. `Uncertain` mail is retried only if the
   provider can recognise a repeat, and is otherwise `unknown`, so that it is never sent twice.

Afterwards.

7. `tracking` applies the provider's webhooks: each recipient becomes delivered, bounced or complained.
8. `reconcile` asks the provider whether it has an `unknown` mail, and for a sent mail's real Message-ID.

At any time.

- `status_updates` writes a change of status together with its timeline event and its activity log entry,
  in one transaction.
- `sweep` runs periodically. It wakes a worker for anything that is due, and expires undecided approvals.
- `changes` cancels a mail, or sends a failed or unknown one again.
- `sandbox` delivers the sandbox provider's mail to Mailward's own inboxes.
- `test_send` sends an admin's test mail directly, without queueing it.
"""
