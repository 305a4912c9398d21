"""The writer judges agents' copies of a toolset's tools only once all else is written, so no form can ask first."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from tools_app.admin.common.model_admin import with_arguments
from tools_app.admin.history.pages import ConfigurationAdmin
from tools_app.definition.errors import Refusal


class LateRefusals(ConfigurationAdmin):
    """The save has been rolled back by then. The page comes back with the reason, and with what was entered."""

    def changeform_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refusal as refusal:
            request.exulu_refused = refusal.detail
        return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return with_arguments(super().get_form(request, obj, change, **kwargs), refused=refused(request))

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        try:
            return super().delete_view(request, object_id, extra_context)
        except Refusal as refusal:
            return _not_deleted(request, refusal)

    def response_action(self, request: HttpRequest, queryset: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            with transaction.atomic():
                return super().response_action(request, queryset, *args, **kwargs)
        except Refusal as refusal:
            return _not_deleted(request, refusal)


def refused(request: HttpRequest) -> str:
    return getattr(request, "exulu_refused", "")


def _not_deleted(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    messages.error(request, f"Nothing was deleted. {refusal.detail}")
    return redirect(request.get_full_path())
