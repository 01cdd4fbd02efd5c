"""Queues write-back jobs for what agents do, and brings labels from the mailbox to threads."""
