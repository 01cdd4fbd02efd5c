"""How the secret of a registered client is stored."""

from django.contrib.auth.hashers import PBKDF2PasswordHasher


class ClientSecretHasher(PBKDF2PasswordHasher):
    """A fast hash. The secrets are long and random, and anyone may register, so a slow one only costs CPU."""

    algorithm = "client_secret"
    iterations = 1
