"""A part of the upgrade test: a thread that release 0.1 kept across two inboxes is sorted into them."""

from tests.support.calls import mail, refused

KNOWN = "<known@example.org>"


class SharedThread:
    def __init__(self, product, provider):
        self.provider = provider
        self.side, self.main = product.declare_agent(provider), product.declare_agent(provider)
        self.both = product.declare_agent(
            provider, {"from_address": "Acme <acme@example.com>"}, inboxes=[self.main.name, self.side.name]
        )

    def store(self):
        """Run this while the release is serving."""
        side, main, both = self.side, self.main, self.both
        side.receive(mail("Joining", References=KNOWN))
        main.receive(mail("Private", Message_ID=KNOWN))
        main.receive(mail("Middle", Message_ID="<middle@example.org>", References=KNOWN))
        [_, self.private] = main.messages()
        for sender, arguments in [
            (both, {"subject": "Reply", "in_reply_to_inbound_id": self.private["id"]}),
            (main, {"subject": "By header", "headers": {"In-Reply-To": KNOWN}}),
            (both, {"subject": "Question"}),
        ]:
            sender.wait_for(sender.send(**arguments)["message_id"], "sent")
        for _ in range(3):
            side.send(headers={"In-Reply-To": KNOWN}, send_in="1h")

    def check(self):
        """Run this after the upgrade."""
        side, main, both, private = self.side, self.main, self.both, self.private
        ours = {sent.subject: sent.headers["message-id"] for sent in self.provider.sent}
        main.receive(mail("To middle", In_Reply_To="<middle@example.org>"))
        main.receive(mail("To reply", In_Reply_To=ours["Reply"]))
        side.receive(mail("To question", In_Reply_To=ours["Question"]))
        listed = {message["subject"]: message for message in both.messages(unread_only=False)}

        def thread(caller, subject):
            return {
                entry["subject"] for entry in caller.call("read_email", id=listed[subject]["id"])["thread"]
            }

        received = {"Private", "Middle", "To middle", "To reply"}
        assert thread(both, "Private") == {*received, "Reply"}
        assert thread(main, "Private") == {*received, "By header"}
        assert thread(both, "Joining") == {"Joining"}
        assert thread(both, "To question") == {"Question", "To question"}
        assert listed["Joining"]["thread_id"] == listed["To reply"]["thread_id"] == private["thread_id"]
        # Of the five replies that the release counted, two are in this inbox.
        for _ in range(3):
            main.send(in_reply_to_inbound_id=private["id"])
        refused(main.try_send(in_reply_to_inbound_id=private["id"]), 403, "loop_suspected")
