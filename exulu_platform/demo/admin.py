from django.contrib import admin
from django.http import HttpRequest

from exulu_platform.demo.models import Refund


@admin.register(Refund)
class RefundAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Lists the refunds. Nobody can add or edit one here, because only tools make them."""

    list_display = ("order_id", "amount", "reason", "call_id", "created_at")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Refund | None = None) -> bool:
        return False
