"""The rules that decide what an agent may do. A rule that is broken raises `Refusal`.

- `permissions`: which tools a caller may use.
- `recipients`: which addresses a mail may go to.
- `rate_limits`: how many mails a run, an agent and a provider account may send.
- `loops`: stops an agent and another program from answering each other for ever.
- `approvals`: mail that waits until a person approves or rejects it.

`email_tools.outbox` describes when each rule is applied to a mail.
"""
