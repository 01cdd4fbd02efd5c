from integrations.models.accounts import Agent, Approval, Guard, Integration
from integrations.models.base import Heartbeat, Leased, ProvisionedModel, Secret, SecretRule
from integrations.models.credentials import ApiKey, Context, Endpoint, Run, RunToken
from integrations.models.management import ManagementKey

__all__ = [
    "Agent",
    "ApiKey",
    "Approval",
    "Context",
    "Endpoint",
    "Guard",
    "Heartbeat",
    "Integration",
    "Leased",
    "ManagementKey",
    "ProvisionedModel",
    "Run",
    "RunToken",
    "Secret",
    "SecretRule",
]
