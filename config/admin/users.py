"""The admin page for users. A user is either an admin (a superuser) or a member."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from unfold import forms

from activity.log import record_change
from config.provisioning import members
from inboxes.admin.ownership import OwnershipAdmin
from integrations.admin import markup, scope
from integrations.admin.typed_secrets import KeepsTypedSecrets

_HELP = {
    "is_superuser": (
        "Admin",
        "An admin can do everything. A member sees only their own inboxes, agents and mail.",
    ),
    "is_active": ("Active", "Off keeps this user from signing in."),
    "email": (
        "Email address",
        "A member may approve the mail of agents that have this address as their owner's.",
    ),
}


class UserForm(UserChangeForm):  # type: ignore[type-arg]
    # It would show part of the hash.
    password = None  # type: ignore[assignment]


class NewUserForm(KeepsTypedSecrets, forms.UserCreationForm):
    request: HttpRequest

    def typed_by(self) -> object:
        return self.request.user.pk

    def validate(self) -> None:
        super().validate()
        # Django reports a weak or mistyped password on the second field only, but both need typing again.
        if "password2" in self.errors and "password1" not in self.errors:
            self.add_error("password1", "Enter the password again.")


class UserAdmin(OwnershipAdmin, auth_admin.UserAdmin):  # type: ignore[type-arg, misc]
    form = UserForm
    add_form = NewUserForm
    change_password_form = forms.AdminPasswordChangeForm
    add_form_template = "mailward/form.html"
    list_display = ["username", "email", "role", "last_login"]
    list_filter = []
    fieldsets = [(None, {"fields": ["username", "email", "password_link", "is_superuser", "is_active"]})]
    add_fieldsets = [(None, {"fields": ["username", "email", "password1", "password2", "is_superuser"]})]

    @admin.display(description="Role")
    def role(self, row: User) -> str:
        return markup.badge("off" if not row.is_active else "admin" if row.is_superuser else "member")

    @admin.display(description="Password")
    def password_link(self, row: User) -> str:
        return markup.link(reverse("admin:auth_user_password_change", args=[row.pk]), "Set a new password")

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        user = self.row_or_404(request, id)
        with self.locked(request, id):  # Django saves the whole user, after the slow hashing.
            response = super().user_change_password(request, id, form_url)
        if not User.objects.filter(pk=user.pk, password=user.password).exists():
            record_change(scope.actor(request), "user", user.username, {"password": "changed"})
        return response

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = super().get_form(request, obj, change, **options)  # This is a new class each time.
        form.request = request
        return form

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        field: Any = super().formfield_for_dbfield(db_field, request, **options)
        field.label, field.help_text = _HELP.get(db_field.name, (field.label, field.help_text))
        return field

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        own = ["is_superuser", "is_active"] if obj == request.user else []  # So that an admin is left.
        return ["password_link", *own]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # A user is switched off instead, and the record keeps its meaning.

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True
        obj.save()
        obj.groups.add(members.ensure_group())
        shown = [name for name in form.changed_data if not name.startswith("password") and hasattr(obj, name)]
        if shown:
            record_change(
                scope.actor(request),
                "user",
                obj.username,
                {name: getattr(obj, name) for name in shown},
                before=form.initial if change else None,
            )
