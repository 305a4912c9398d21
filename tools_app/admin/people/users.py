"""Django's page for a user. Saving it keeps what a colleague has changed meanwhile."""

from typing import Any

from django.contrib.auth import admin as stock
from django.contrib.auth import forms, get_user_model
from django.http import HttpRequest

from tools_app.admin.common.model_admin import LockingAdmin, replaces_stock_admin
from tools_app.admin.common.versioned import VersionedForm
from tools_app.admin.history.accounts import AccountHistory


class UserForm(VersionedForm, forms.UserChangeForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.merge()


@replaces_stock_admin(get_user_model(), stock.UserAdmin)
class UserAdmin(AccountHistory, LockingAdmin, stock.UserAdmin):  # type: ignore[type-arg]
    form = UserForm
    change_form_template = "admin/tools_app/account_form.html"
    delete_confirmation_template = None  # Django then finds the one for users, which says what is kept.

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        times = [field.name for field in self.opts.fields if field.name in ("last_login", "date_joined")]
        return (*super().get_readonly_fields(request, obj), *times)
