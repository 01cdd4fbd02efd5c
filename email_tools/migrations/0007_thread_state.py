from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("email_tools", "0006_outbound_tool"),
    ]

    operations = [
        migrations.AddField(
            model_name="outboundmessage",
            name="answer_once",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="outboundmessage",
            name="covers_up_to",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="outboundmessage",
            name="draft",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="outboundmessage",
            name="follows_pk",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="outboundmessage",
            name="read_scope",
            field=models.CharField(
                choices=[("thread", "Thread"), ("subscriber", "Subscriber"), ("one_mail", "One Mail")],
                max_length=20,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="outboundmessage",
            name="withdrawn",
            field=models.BooleanField(null=True),
        ),
    ]
