"""Turns a menu or a list of checkboxes into a search box when it would have too many entries."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelect, AutocompleteSelectMultiple

MAX_CHOICES = 200


def replace_with_search(form: forms.BaseForm) -> None:
    """Change only the widgets. What the form posts, and what it accepts, stays the same."""
    for field in form.fields.values():
        rows: Any = getattr(field, "queryset", None)
        if rows is None or rows.values("pk").order_by()[: MAX_CHOICES + 1].count() <= MAX_CHOICES:
            continue
        # Django's search view wants to be told a foreign key to the model. Any will do.
        source = next((one.field for one in rows.model._meta.related_objects if one.one_to_many), None)
        if source is None:
            continue
        many = isinstance(field, forms.ModelMultipleChoiceField)
        widget = (AutocompleteSelectMultiple if many else AutocompleteSelect)(
            source, admin.site, attrs=_conditions(field.widget), choices=field.widget.choices
        )
        widget.is_required = field.required
        field.widget = widget


def _conditions(widget: forms.Widget) -> dict[str, Any]:
    """Return the attribute that says when the page shows the field."""
    return {name: value for name, value in widget.attrs.items() if name == "data-when"}
