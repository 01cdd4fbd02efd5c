"""The web server. An event loop talks to the clients, and a pool of threads runs Django.

A thread never waits for a client, so slow clients cannot use up the threads. Tornado speaks HTTP. Gunicorn
supervises the processes, unless there is only one and `mailward up` does.
"""
