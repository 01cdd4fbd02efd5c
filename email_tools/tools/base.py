"""The base classes of all tools.

A tool is a subclass of `Tool` in a module of its own in this package, decorated with `registry.register`.
REST, MCP, OpenAPI and `mailward call` learn everything about it from that class. It also needs a migration
that adds its row to the `Tool` table, which holds its on/off switch and its grants.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any, get_type_hints

from email_tools.models import Action
from email_tools.tools.arguments.base import Arguments, serializer_for, single
from integrations.auth.credentials import Caller
from integrations.lib.errors import invalid
from integrations.models import Agent


class Requirement(Enum):
    """What an agent must have, besides the grant, before it can use a tool."""

    INBOX = "inbox"
    INTEGRATION = "integration"


class Tool(ABC):
    """Something that an agent can call. One instance serves all calls, so it must keep no state."""

    name: str
    # A few words for people, shown in the admin and in MCP clients.
    title: str
    # What the model is told about the tool.
    description: str
    # Tools are listed in ascending order of this number.
    position: int
    arguments: type[Arguments]
    requires: Requirement
    # Whether a refused call is logged as `email.refused`, which listeners hear, and not as `call.refused`.
    logs_refusals = False

    # MCP's tool annotations. `open_world` means that it reaches people outside, or returns what they wrote.
    read_only = False
    destructive = False
    idempotent = False
    open_world = True

    @abstractmethod
    def run(self, caller: Caller, arguments: dict[str, Any]) -> Mapping[str, Any]:
        """Do the work with validated arguments, or raise a `Refusal`. Annotate the result as a TypedDict.

        Pass every mail of which the result shows any part to `caller.show`. The guard depends on that.
        """

    def get_description(self) -> str:
        return self.description

    def get_note(self, agent: Agent) -> str:
        """Return a sentence about this agent's own set-up, which is added to the description."""
        return ""

    def get_result_type(self) -> Any:
        """Return the type from which the output schemas of MCP and OpenAPI are made."""
        return get_type_hints(self.run)["return"]

    @property
    def takes_idempotency_key(self) -> bool:
        return "idempotency_key" in serializer_for(self.arguments).fields

    def add_idempotency_key(self, arguments: Any, key: str) -> Any:
        """Return the raw arguments with the value of the Idempotency-Key header, if the tool takes one."""
        if not self.takes_idempotency_key or not isinstance(arguments, dict):
            return arguments
        if str(single(arguments.get("idempotency_key")) or "").strip() not in ("", key):
            raise invalid({"idempotency_key": ["It differs from the Idempotency-Key header. Give one."]})
        return {**arguments, "idempotency_key": key}


@dataclass(frozen=True)
class FrozenCall:
    """A call that confirm_action has checked, and that commit_action can run later."""

    # Stored as JSON, and validated by the tool's serializer again at commit.
    arguments: dict[str, Any]
    # What the model shows to its user before it commits.
    preview: dict[str, Any]
    # Identifies the call as it was first given, so that a repeated send is still recognised.
    fingerprint: str = ""
    # What the guard found, for a call that sends mail.
    guard: dict[str, Any] | None = None


class ConfirmableTool(Tool):
    """A tool that also works through confirm_action and commit_action.

    An agent whose approval setting is `confirm` can call it only that way.
    """

    @abstractmethod
    def freeze(self, caller: Caller, arguments: dict[str, Any]) -> FrozenCall:
        """Check the call as `run` would, but do not carry it out."""

    def prepare_commit(
        self, caller: Caller, arguments: dict[str, Any], action: Action
    ) -> Callable[[], Mapping[str, Any]]:
        """Return the function that commit_action runs in a transaction, while it holds the action's lock.

        Override this to do slow work, such as a download, before the lock is taken.
        """
        return partial(self.run, caller, arguments)
