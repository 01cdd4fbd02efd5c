from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inboxes", "0010_thread_addresses"),
    ]

    operations = [
        migrations.CreateModel(
            name="WaiterCount",
            fields=[
                ("process", models.UUIDField(primary_key=True, serialize=False)),
                ("count", models.PositiveIntegerField()),
                ("at", models.DateTimeField()),
            ],
        ),
    ]
