"""An assistant whose key reads the whole inbox and may write to anyone, with two people's mail."""

from tests.support.calls import ADA, BO, mail, refused

CY, BOOKS, STRANGER = "cy@example.org", "books@example.net", "stranger@example.edu"
LINK = "https://shop.example.org/order/77"
SETTINGS = {"allowlist": ["*"], "guard": "refuse", "trusted_recipients": [BOOKS], "hourly_limit": 1000}


def make_assistant(new_agent, **settings):
    agent = new_agent(key={"issues_tokens": True}, **SETTINGS | settings)
    agent.receive(mail("Order", f"See {LINK} for it.", Cc=CY, files={"order.txt": "77"}))
    agent.receive(mail("Diagnosis", "It is measles.", sender=BO, Cc=CY))
    return agent


def blocked(response):
    return refused(response, 403, "guard_blocked")["guard"]


def forget(agent):
    assert agent.api("POST", "/api/v1/forget", {"key": agent.name}).json() == {"ok": True}


def read(agent, sender):
    [message] = agent.messages(unread_only=False, **{"from": sender})
    return message


def order_id(agent):
    """Return the id of Ada's mail without showing it to the agent."""
    return str(agent.inbox.messages.get(sender=ADA).uid)
