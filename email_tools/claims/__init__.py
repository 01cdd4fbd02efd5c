"""Lets several workers share an inbox as a work queue. See docs/claims.md.

A *claim* reserves one open thread for one worker until its lease runs out. `queue` finds the threads that can
be claimed, and `leases` claims one. `threads.thread_state` ends a claim when its mail is covered or its
thread is closed.
"""
