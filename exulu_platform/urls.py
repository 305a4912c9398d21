from django.conf import settings
from django.contrib import admin
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import include, path
from oauth2_provider import urls as toolkit

from exulu_platform import accounts


@login_required
def home(request: HttpRequest) -> HttpResponse:
    has_admin_pages = admin.site.has_permission(request) and admin.site.get_app_list(request)
    return redirect("admin:index" if has_admin_pages else "tools_app:inbox")


admin.site.site_header = admin.site.site_title = "Exulu Platform"
admin.site.index_title = "Administration"
admin.site.site_url = None

# We leave out django-oauth-toolkit's application pages, because they let any user register an application.
token_urls = [url for url in toolkit.base_urlpatterns if url.name in {"authorize", "token", "revoke-token"}]
token_urls += toolkit.dcr_urlpatterns if settings.EXULU_MCP else []

urlpatterns = [
    path("", include("tools_app.urls")),  # Django tries these in order, and most requests are calls.
    path("", home, name="home"),
    path("favicon.ico", lambda request: HttpResponse(status=204)),
    path("admin/password_change/", accounts.change_password, name="password_change_in_admin"),
    path("admin/", admin.site.urls),
    path("accounts/", include("exulu_platform.accounts")),
    # The metadata views find the token URLs by reversing them, so both must share one namespace.
    path("", include(([path("o/", include(token_urls)), *toolkit.metadata_urlpatterns], toolkit.app_name))),
]

if settings.EXULU_DEMO:
    urlpatterns.append(path("demo/", include("exulu_platform.demo.urls")))
