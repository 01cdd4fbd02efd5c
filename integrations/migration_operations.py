"""A migration operation. Migrations import this module, so its path and its class names must not change."""

from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations import AddField, AddIndex, CreateModel
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class AddTogether(Operation):
    """Adds several tables, indexes and nullable columns, with the same SQL as the separate operations.

    After each operation, Django builds the classes of all related models again, and that takes most of the
    time of a first `migrate`. This builds them once. Each operation therefore sees the models as they are
    before and after the whole list, which is only right if it does not make SQLite rebuild a table.
    """

    reversible = False

    def __init__(self, operations: list[Operation]) -> None:
        for operation in operations:
            if not _only_adds(operation):
                raise ValueError(f"This must be an operation of its own: {operation.describe()}")
        self.operations = operations

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        for operation in self.operations:
            # While the state holds no model classes, changing it builds none.
            state.clear_delayed_apps_cache()
            operation.state_forwards(app_label, state)

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        for operation in self.operations:
            operation.database_forwards(app_label, schema_editor, from_state, to_state)

    def describe(self) -> str:
        return "; ".join(operation.describe() for operation in self.operations)


def _only_adds(operation: Operation) -> bool:
    if isinstance(operation, AddField):
        field = operation.field
        return field.null and not (field.unique or field.has_default() or field.has_db_default())
    return isinstance(operation, CreateModel | AddIndex)
