"""Every connection to another server: verified, bounded, and guarded where a user names it."""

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
