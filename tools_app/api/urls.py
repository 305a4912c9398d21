import functools
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import include, path, re_path, reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularJSONAPIView

from tools_app.api import agents, calls, chat, connections, documentation, files, manifest, problems, remembered, users
from tools_app.definition.errors import NotFound

routes = [
    path("agents/<str:agent>/tools/<str:tool>/execute", calls.Execute.as_view(), name="execute"),
    path("agents", agents.AgentList.as_view(), name="agents"),
    path("agents/<str:agent>", agents.AgentDetail.as_view()),
    path("agents/<str:agent>/tools", agents.ToolList.as_view(), name="tools"),
    path("agents/<str:agent>/chat", chat.Chat.as_view(), name="chat"),
    path("agents/<str:agent>/chat/<path:id>/stream", chat.ConversationStream.as_view()),
    path("agents/<str:agent>/chat/<path:id>/stop", chat.ConversationStop.as_view()),
    path("agents/<str:agent>/chat/<path:id>", chat.ConversationDetail.as_view()),
    path("calls", calls.CallList.as_view(), name="calls"),
    path("calls/<uuid:id>", calls.CallDetail.as_view(), name="call_json"),
    path("calls/<uuid:id>/approve", calls.Approve.as_view()),
    path("calls/<uuid:id>/deny", calls.Deny.as_view()),
    path("calls/<uuid:id>/cancel", calls.Cancel.as_view()),
    path("calls/<uuid:id>/events", calls.CallEvents.as_view(), name="call_events"),
    path("calls/<uuid:id>/result", calls.CallResult.as_view()),
    path("files", files.FileList.as_view(), name="files"),
    path("files/<uuid:id>", files.FileDetail.as_view(), name="file"),
    path("connections", connections.ConnectionList.as_view()),
    path("connections/confirm", connections.Confirm.as_view()),
    path("connections/<str:provider>", connections.ConnectionDetail.as_view()),
    path("manifest", manifest.Manifest.as_view()),
    path("remembered-approvals", remembered.RememberedList.as_view()),
    path("remembered-approvals/<int:id>", remembered.RememberedDetail.as_view()),
    path("users/<path:external_id>/tokens", users.UserTokens.as_view()),
    path("users/<path:external_id>", users.UserDetail.as_view()),
]


@functools.cache
def _document(root: str) -> Any:
    view = SpectacularJSONAPIView.as_view(
        patterns=[path(root.lstrip("/"), include(routes))],
        custom_settings=documentation.SETTINGS,
        generator_class=SchemaGenerator,
        serve_public=True,
        # None of a project's own defaults may apply.
        authentication_classes=(),
        permission_classes=(),
        throttle_classes=(),
        versioning_class=None,
    )
    request = HttpRequest()
    request.method = "GET"
    return view(request).data


@require_safe
@login_not_required
def openapi(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_document(reverse("tools_app:agents").removesuffix("agents")))


@require_safe
@login_not_required
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "tools_app/api_docs.html")


@csrf_exempt
@login_not_required
def no_such_route(request: HttpRequest) -> HttpResponse:
    hint = ""
    if request.path.endswith("/"):
        hint = " Routes have no trailing slash."
    return problems.response(NotFound(f"There is no such route.{hint}"))


urlpatterns = [
    *routes,
    path("openapi.json", openapi, name="openapi"),
    path("docs", docs, name="docs"),
    re_path("", no_such_route),
]
