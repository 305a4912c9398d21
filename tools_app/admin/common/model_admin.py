"""The base classes of our admin pages. They limit what a URL can ask of the database."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from django.contrib import admin
from django.core.exceptions import BadRequest
from django.http import HttpRequest

from tools_app.admin.common import sent_once
from tools_app.setup import writer

if TYPE_CHECKING:
    StockAdmin = admin.ModelAdmin[Any]
else:
    StockAdmin = admin.ModelAdmin

STYLES = {"all": ("tools_app/admin.css",)}
T = TypeVar("T")
NUL = "\0"  # PostgreSQL refuses it, even in a comparison.


class ModelAdmin(StockAdmin):
    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allow only the listed filters.

        Django would accept any lookup on any column, with which a secret could be guessed one letter at a time.
        """
        return NUL not in value and any(lookup in self._lookups(each) for each in self.list_filter)

    def _lookups(self, name: Any) -> set[str]:
        if not isinstance(name, str):
            return {name.parameter_name}
        field: Any = self.opts.get_field(name)
        if field.is_relation:
            column = f"{name}__{field.target_field.name}"
        else:
            column = name
        return {column, f"{column}__exact", f"{name}__isnull"}

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        if NUL in object_id:
            return None
        return super().get_object(request, object_id, from_field)

    def response_action(self, request: HttpRequest, queryset: Any, *args: Any, **kwargs: Any) -> Any:
        if any(NUL in key for key in request.POST.getlist(admin.helpers.ACTION_CHECKBOX_NAME)):
            raise BadRequest("No row has such a key.")
        return super().response_action(request, queryset, *args, **kwargs)


class SavingAdmin(ModelAdmin):
    """Each form on its pages is saved in one transaction, as one change, and only once."""

    delete_confirmation_template: ClassVar[Any] = "admin/tools_app/delete.html"

    @property
    def urls(self) -> list[Any]:
        patterns = self.get_urls()
        for pattern in patterns:
            pattern.callback = sent_once.guard(pattern.callback, self.admin_site)
        return patterns


class LockingAdmin(SavingAdmin):
    """Of two saves at once, the second waits for the row and then reads what the first wrote."""

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        found = super().get_object(request, object_id, from_field)
        if found is None or request.method != "POST":
            return found
        return self.model._default_manager.select_for_update().filter(pk=found.pk).order_by().first()


class WritingAdmin(LockingAdmin):
    """Saves and deletes through the writer. Its form is a `WriterForm`, which has shown any refusal by then."""

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return with_arguments(super().get_form(request, obj, change, **kwargs), user=request.user)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        with writer.change(request.user) as saving:
            form.write(saving)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.model._default_manager.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        with writer.change(request.user) as saving:
            for row in queryset:
                saving.delete(row)


def with_arguments(form: Any, **extra: Any) -> Any:
    """The form class with arguments filled in, since the admin passes it only the data and the instance."""

    def fill(self: Any, *args: Any, **kwargs: Any) -> None:
        form.__init__(self, *args, **kwargs, **extra)

    return type(form.__name__, (form,), {"__init__": fill})


def replaces_stock_admin(model: Any, stock: type) -> Callable[[T], T]:
    """Register our page for a model of another app, unless the project has replaced or removed `stock`."""

    def register(ours: Any) -> Any:
        if admin.site.is_registered(model) and type(admin.site.get_model_admin(model)) is stock:
            admin.site.unregister(model)
            admin.site.register(model, ours)
        return ours

    return register
