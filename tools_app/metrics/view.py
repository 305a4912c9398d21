import hmac

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from tools_app.definition import config
from tools_app.runtime import database


@transaction.non_atomic_requests
@login_not_required
@csrf_exempt
@never_cache
def scrape(request: HttpRequest) -> HttpResponse:
    token = config.current().metrics_token
    if not token:
        raise Http404
    if not _bears(request, token):
        return _refusal(401, "Send the metrics token: Authorization: Bearer <token>", {"WWW-Authenticate": "Bearer"})
    if request.method not in {"GET", "HEAD"}:
        return _refusal(405, "Use GET.", {"Allow": "GET, HEAD"})
    # It is imported here so that only a process that is scraped loads prometheus-client.
    from tools_app.metrics import exposition

    try:
        return HttpResponse(exposition.text(), content_type=exposition.CONTENT_TYPE)
    except database.UNAVAILABLE:
        return _refusal(503, "The database is unreachable.", {"Retry-After": "5"})


def _bears(request: HttpRequest, token: str) -> bool:
    scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
    # WSGI reads a header's bytes as Latin-1.
    return scheme.lower() == "bearer" and hmac.compare_digest(sent.strip().encode("latin-1", "replace"), token.encode())


def _refusal(status: int, text: str, headers: dict[str, str]) -> HttpResponse:
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain", headers=headers)
