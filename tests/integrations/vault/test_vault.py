import pytest

from integrations import vault
from integrations.models import Integration, Secret
from integrations.vault import encryption

OLD, NEW = "o" * 32, "n" * 32
# Encrypted with OLD by the first release. Every later release must decrypt it.
RELEASED = (
    "80000000006b2eb34c01c056b531ea96b48fa88b1e6cd54f69f9569f31b3d3c96e0b9c1f5f7a8104"
    "35ea5d182b03b5a9429c2c3500c7df9138504930c07b70ea28f86456831892e219"
)


def test_what_the_first_release_encrypted_still_decrypts(settings):
    settings.MAILWARD_VAULT_KEYS, settings.SECRET_KEY = [NEW, OLD], "plays no part"
    assert encryption.decrypt(bytes.fromhex(RELEASED)) == "geheim ☕".encode()


@pytest.mark.every_database
def test_rotation_moves_every_secret_to_the_newest_key(database, settings):
    settings.MAILWARD_VAULT_KEYS = [OLD]
    row = Integration()
    vault.write_provisioned(row, "api_key", "value")
    settings.MAILWARD_VAULT_KEYS = [NEW]
    with pytest.raises(vault.VaultLocked, match="MAILWARD_VAULT_KEYS"):
        vault.rotate()
    settings.MAILWARD_VAULT_KEYS = [NEW, OLD]
    assert vault.rotate() == 1
    settings.MAILWARD_VAULT_KEYS = [NEW]
    row.api_key = Secret.objects.get()
    assert vault.read(row.api_key) == "value"
    assert vault.write_provisioned(row, "api_key", "value") is False
