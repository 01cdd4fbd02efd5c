"""Finds the address of the real client behind MAILWARD_TRUSTED_PROXIES, for failed logins."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest

_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def client_address(request: HttpRequest) -> str | None:
    """The nearest address that is not a trusted proxy.

    Each proxy adds the address of its own client to the end of X-Forwarded-For. Whatever comes before
    the entries of the trusted proxies was written by the client, and may be false.
    """
    client = _parse(request.META.get("REMOTE_ADDR", ""))
    if client is None:
        return None
    for entry in reversed(request.headers.get("X-Forwarded-For", "").split(",")):
        forwarded = _parse(entry)
        if forwarded is None or not any(client in proxies for proxies in settings.MAILWARD_TRUSTED_PROXIES):
            break
        client = forwarded
    return str(client)


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    text = text.strip()
    if with_port := _WITH_PORT.fullmatch(text):  # As Azure's gateway writes it.
        text = with_port[1] or with_port[2]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address
