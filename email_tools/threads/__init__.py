"""Threads as agents and people see them: their mail, status and addresses, and who may read them."""
