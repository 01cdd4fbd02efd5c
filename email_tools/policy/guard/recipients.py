"""The guard's rule for recipients: each must be in the audience, be the owner, or be trusted."""

from collections.abc import Collection, Iterable

from integrations.lib.addresses import matches


def outside(addresses: Iterable[str], audience: Collection[str] | None) -> list[str]:
    """Return the addresses that are not in the audience. An audience of None is everyone."""
    if audience is None:
        return []
    return [address for address in dict.fromkeys(addresses) if address not in audience]


def violations(outsiders: Iterable[str], owner: str, trusted: Collection[str]) -> list[str]:
    """Return those addresses outside the audience that may not get the mail."""
    return [address for address in outsiders if address != owner and not matches(address, trusted)]
