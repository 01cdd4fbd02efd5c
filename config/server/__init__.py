"""The web server. An event loop talks to the clients, and a pool of threads runs Django.

A thread never waits for a client, so slow clients cannot use up the threads. Gunicorn supervises the
processes, and Tornado speaks HTTP.
"""
