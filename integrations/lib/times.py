"""Formats times for API results and webhooks."""

from datetime import UTC, datetime


def iso(timestamp: datetime) -> str:
    """Format a time as ISO 8601 in UTC, ending in Z."""
    return timestamp.astimezone(UTC).isoformat().replace("+00:00", "Z")
