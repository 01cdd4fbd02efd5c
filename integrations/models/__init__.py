from integrations.models.accounts import Agent, Approval, Integration
from integrations.models.base import Declared, Heartbeat, Leased, Secret
from integrations.models.credentials import ApiKey, Context, Endpoint, Run, RunToken

__all__ = [
    "Agent",
    "ApiKey",
    "Approval",
    "Context",
    "Declared",
    "Endpoint",
    "Heartbeat",
    "Integration",
    "Leased",
    "Run",
    "RunToken",
    "Secret",
]
