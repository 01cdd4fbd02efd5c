"""The baseline for accepting calls: a DRF view that validates a mail and inserts one row."""

from typing import Any

from django.urls import path
from post_office.models import EmailTemplate
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response


class Mail(serializers.Serializer):  # type: ignore[type-arg]
    to = serializers.EmailField()
    subject = serializers.CharField()
    body_text = serializers.CharField()


@api_view(["POST"])
def insert(request: Request) -> Response:
    mail = Mail(data=request.data)
    mail.is_valid(raise_exception=True)
    given: Any = mail.validated_data
    [row] = EmailTemplate.objects.bulk_create(
        [EmailTemplate(name=given["to"], subject=given["subject"], content=given["body_text"])]
    )
    return Response({"id": row.pk})


urlpatterns = [path("api/v1/tools/send_email", insert)]
