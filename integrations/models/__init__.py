from integrations.models.accounts import Agent, Approval, Guard, Integration
from integrations.models.base import Heartbeat, Leased, ProvisionedModel, Secret, SecretRule
from integrations.models.credentials import ApiKey, Context, Endpoint, Run, RunToken
from integrations.models.management import ManagementKey
from integrations.models.submissions import FormSubmission

__all__ = [
    "Agent",
    "ApiKey",
    "Approval",
    "Context",
    "Endpoint",
    "FormSubmission",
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
