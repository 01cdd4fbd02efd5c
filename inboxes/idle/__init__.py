"""Keeps an IDLE connection open for each mailbox that asks for one, and polls when the server has news.

The connections only listen. All mail is fetched by ordinary polls, so a fault here can delay mail until
the next timed poll, but cannot lose or duplicate it.
"""
