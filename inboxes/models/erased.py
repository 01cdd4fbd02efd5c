"""What remains of a person whose mail has been erased."""

from django.db import models


class ErasedAddress(models.Model):
    """Keeps a person's earlier mail from being imported. See inboxes.erased."""

    digest = models.CharField(max_length=64, primary_key=True)
    erased_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "erased addresses"

    def __str__(self) -> str:
        return self.digest
