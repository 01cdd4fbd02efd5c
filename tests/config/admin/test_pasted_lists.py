from activity.models import Listener


def test_every_list_field_takes_a_bullet_list(admin, give_agent):
    agent, listener = give_agent(admin, "apricot").agent.row, Listener.objects.get()
    for row, name in (
        (agent, "allowlist"),
        (agent.integration, "allowlist"),
        (listener, "senders"),
        (listener, "trust_reply_to"),
    ):
        admin.save(row, **{name: "* ann@example.com\r\n- Bob <bob@example.com>"})
        assert getattr(row, name) == ["ann@example.com", "bob@example.com"]
    admin.save(agent, attachment_hosts="* a.example\r\n- b.example")
    assert agent.attachment_hosts == ["a.example", "b.example"]
