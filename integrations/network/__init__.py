"""All outgoing connections. They verify TLS and have limits on time and size.

Where a user or an agent names the host, private addresses are refused, to prevent server-side request
forgery (SSRF).
"""

from integrations.network.downloads import DownloadFailed, DownloadTooLarge, check_url, download
from integrations.network.http import Response, request
from integrations.network.sockets import Cutoff, Unreachable, connect, explain, tls_context

__all__ = [
    "Cutoff",
    "DownloadFailed",
    "DownloadTooLarge",
    "Response",
    "Unreachable",
    "check_url",
    "connect",
    "download",
    "explain",
    "request",
    "tls_context",
]
