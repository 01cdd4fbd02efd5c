"""Archives mail at Gmail, where a folder is only a label and every mail is also in All Mail.

Nothing is copied or deleted. The label is changed in All Mail, because Gmail does not show a folder's own
label while that folder is open.
"""

from inboxes.imap.writing import GMAIL_INBOX
from inboxes.writeback.moving import Copy, Mover, Step


class LabelMover(Mover):
    """Moves a mail into All Mail by removing its folder's label, and out of it by adding the label."""

    def run(self) -> Copy | None:
        move = self.move
        source, original = self.original()
        if original and (gmail_id := source.gmail_id(original.uid)):
            move.gmail_id = gmail_id
            self.reach(Step.MOVING)
            archiving = move.target == self.mailbox.all_mail
            all_mail = self.mailbox.open(move.target if archiving else move.source)
            label = move.source if archiving else move.target
            for uid in all_mail.search(f"X-GM-MSGID {gmail_id}"):
                all_mail.store_gmail_labels(
                    uid, [GMAIL_INBOX if label == "INBOX" else label], add=not archiving
                )
        if move.step == Step.PLANNED:
            return None
        target = self.mailbox.open(move.target, readonly=True)
        return Copy.first(target, self.finder.among(target, target.search(f"X-GM-MSGID {move.gmail_id}")))
