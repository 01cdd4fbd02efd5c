"""A Django project for the peers: the other libraries that Mailward's speed is compared with."""
