"""A program that holds a management key, in the test process."""

from tests.support.calls import refused, unique
from tests.support.inprocess import ClientCalls, apply


class Manager(ClientCalls):
    def ask(self, method, path, /, **body):
        return self.api(method, f"/api/v1/manage/{path}", body or None)

    def at(self, method, path, status=200, /, **body):
        """Make a request that must get this status, and return its JSON."""
        response = self.ask(method, path, **body)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def items(self, path):
        return self.at("GET", path)["items"]

    def problems(self, method, path, /, **body):
        """Make a request that must be invalid, and return the messages by field."""
        fields = refused(self.ask(method, path, **body), 400, "invalid_arguments")["fields"]
        return {name: " ".join(messages) for name, messages in fields.items()}


def make_manager(name="backend", **settings):
    key = unique("manage")
    apply(management_keys=[{"name": name, "key_env": key, **settings}])
    return Manager("", key, name)
