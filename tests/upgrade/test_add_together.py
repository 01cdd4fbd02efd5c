"""AddTogether refuses the operations for which SQLite would rebuild a table without its other new columns."""

import pytest
from django.db import migrations, models

from integrations.migration_operations import AddTogether


@pytest.mark.parametrize(
    "operation",
    [
        migrations.AddField("inbox", "extra", models.TextField(blank=True)),
        migrations.AddField("inbox", "extra", models.TextField(null=True, default="")),
        migrations.AddField("inbox", "extra", models.TextField(null=True, unique=True)),
        migrations.AlterField("inbox", "name", models.TextField()),
    ],
    ids=["not null", "default", "unique", "altered"],
)
def test_an_operation_that_rebuilds_a_table_is_refused(operation):
    with pytest.raises(ValueError, match="an operation of its own"):
        AddTogether([operation])
