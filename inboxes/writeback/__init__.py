"""Makes the changes of agents in a mailbox that people also use. See docs/write-back.md."""
