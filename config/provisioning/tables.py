"""Maps the tables and keys of the config file to models and fields.

There are no validation rules here. Those are on the models, where the admin finds them too.
"""

from dataclasses import dataclass, field
from functools import cached_property

from django.contrib.auth.models import User
from django.db.models import Model

from activity.models import Listener, Schedule
from email_tools.models import Tool
from inboxes.models import Inbox, OAuthApp
from integrations.models import Agent, ApiKey, Integration, ManagementKey, ProvisionedModel


@dataclass(frozen=True)
class Table:
    """One table of the file, such as `[[agents]]`."""

    model: type[ProvisionedModel]
    # The keys whose value is the name of another row, with that row's model. `owner` sets `owner_id`.
    references: dict[str, type[Model]] = field(default_factory=dict)
    # The keys whose value is a list of names of granted rows, with their model.
    grants: dict[str, type[Model]] = field(default_factory=dict)

    # The references to a table further down, which are set once that table has been applied.
    late_references: tuple[str, ...] = ()

    @cached_property
    def fields_by_key(self) -> dict[str, str]:
        """The model field that each key sets, in the order of the model's SETTINGS."""
        reference_keys = {f"{key}_id": key for key in self.references}
        return {reference_keys.get(name, name): name for name in ("active", *self.model.SETTINGS)}

    @cached_property
    def keys(self) -> list[str]:
        """Every key that an entry of this table may have."""
        secrets = [f"{name}_env" for name in self.model.SECRETS]
        nested = ["keys"] if self.model is Agent else []
        return ["name", *self.fields_by_key, *self.grants, *secrets, *nested]

    @cached_property
    def request_keys(self) -> list[str]:
        """Every key that a request to the management API may have. It gives a secret by value."""
        return ["name", *self.fields_by_key, *self.grants, *self.model.SECRETS]


# `[[agents.keys]]`, which is nested in an agent's entry.
KEYS = Table(ApiKey)

# In the order in which they are applied. Only a late reference can name a row of a table further down.
TABLES = {
    "integrations": Table(Integration, references={"inbox": Inbox}, late_references=("inbox",)),
    "oauth_apps": Table(OAuthApp),
    "inboxes": Table(
        Inbox, references={"owner": User, "integration": Integration, "via": Inbox, "oauth_app": OAuthApp}
    ),
    "agents": Table(
        Agent,
        references={"owner": User, "integration": Integration},
        grants={"inboxes": Inbox, "tools": Tool},
    ),
    "listeners": Table(Listener, references={"inbox": Inbox, "agent": Agent}),
    "schedules": Table(Schedule, references={"agent": Agent}),
    "management_keys": Table(ManagementKey),
}
