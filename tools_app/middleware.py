import re
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from tools_app.definition import config
from tools_app.pages.sign_on.sessions import Guard as SignOn
from tools_app.people import origins
from tools_app.runtime import log_ids

__all__ = ["SignOn", "browser_origins", "request_ids"]

View = Callable[[HttpRequest], HttpResponse]


def request_ids(get_response: View) -> View:
    """Gives each request an id, in its reply, its log lines and the calls that it makes."""

    def middleware(request: HttpRequest) -> HttpResponse:
        request_id = log_ids.request_id.get() or log_ids.accept(request.META.get("HTTP_X_REQUEST_ID", ""))
        with log_ids.labelled(request=request_id):
            response = get_response(request)
        response[log_ids.HEADER] = request_id
        return response

    return middleware


def browser_origins(get_response: View) -> View:
    """Has django-cors-headers answer applications' browser origins too. It goes before that library's middleware."""
    from corsheaders.signals import check_request_enabled

    check_request_enabled.connect(_is_from_an_application)

    def middleware(request: HttpRequest) -> HttpResponse:
        origin, own = request.META.get("HTTP_ORIGIN"), config.current()
        is_unknown = origin and origin != own.public_url and not own.allows_origin(origin)
        if is_unknown and re.match(getattr(settings, "CORS_URLS_REGEX", ""), request.path_info):
            request.META["exulu.from_an_application"] = origin in origins.of_applications()
        return get_response(request)

    return middleware


def _is_from_an_application(request: HttpRequest, **kwargs: Any) -> bool:
    """An application's pages send tokens. Where CORS requests may carry cookies, they could act as any visitor."""
    return bool(request.META.get("exulu.from_an_application")) and not getattr(
        settings, "CORS_ALLOW_CREDENTIALS", False
    )
