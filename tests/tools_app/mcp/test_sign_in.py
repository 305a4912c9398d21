"""The official clients sign in with the metadata that well-known clients bring, by both ways of registering."""

import json
import subprocess
from urllib.parse import urlsplit

import mcp
import pytest
from anyio.from_thread import start_blocking_portal
from django.core.cache import cache
from django.test import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, ServerSettings
from oauth2_provider.models import AccessToken, Application

from tests.support.node import FOLDER

pytestmark = pytest.mark.usefixtures("mcp_on")

DOCUMENT = "https://client.invalid/metadata.json"
USUAL = ["authorization_code", "refresh_token"]
PUBLIC = {"client_name": "Desk", "token_endpoint_auth_method": "none", "grant_types": USUAL}
SHAPES = {
    "vs-code": {
        "redirect_uris": ["http://127.0.0.1:33418/", "https://editor.invalid/redirect"],
        "grant_types": [*USUAL, "urn:ietf:params:oauth:grant-type:device_code"],
    },
    "claude": {
        "redirect_uris": ["https://assistant.invalid/api/mcp/auth_callback"],
        "grant_types": [*USUAL, "urn:ietf:params:oauth:grant-type:jwt-bearer"],
    },
    "chatgpt": {
        "redirect_uris": ["https://assistant.invalid/connector_platform_oauth_redirect"],
        "token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
        "jwks_uri": "https://assistant.invalid/jwks.json",
    },
    "cursor-alone": {"redirect_uris": ["cursor://editor/callback"]},
    "cursor": {"redirect_uris": ["http://localhost:8787/callback", "cursor://anysphere.cursor-mcp/oauth/callback"]},
}
every_shape = pytest.mark.parametrize("shape", SHAPES)
both_ways = pytest.mark.parametrize("document_url", [None, DOCUMENT], ids=["registration", "document"])


class FileFetcher:
    """A project's own fetcher. The toolkit's would refuse a document on this machine."""

    file = None

    def fetch(self, client_id):
        return json.loads(self.file.read_text()), 300


@pytest.fixture
def publish(mcp_on, settings, tmp_path, monkeypatch):
    settings.OAUTH2_PROVIDER = {**settings.OAUTH2_PROVIDER, "CIMD_METADATA_FETCHER": f"{__name__}.FileFetcher"}
    monkeypatch.setattr(FileFetcher, "file", tmp_path / "metadata.json")
    cache.clear()  # The toolkit remembers a document that it refused.
    return lambda metadata: FileFetcher.file.write_text(json.dumps({"client_id": DOCUMENT, **metadata}))


@pytest.fixture
def allow(served, ada):
    """Ada opens an authorization URL and allows the client. This gives the address that she is sent back to."""
    browser = Client(headers={"Host": urlsplit(served).netloc})
    browser.force_login(ada)

    def allow(url):
        page = browser.get(url)
        assert page.status_code == 200, page.get("Location", page.content)
        form = {name: value for name, value in page.context["form"].initial.items() if value}
        return browser.post(url, form | {"allow": "true"}).url

    return allow


def assert_signed_in(document_url):
    token = AccessToken.objects.exclude(user=None).get()
    assert (token.user.username, token.scope) == ("ada", "tools:read tools:call")
    assert token.application.registration_source == ("cimd" if document_url else "dcr")
    assert (token.application.client_type, token.application.authorization_grant_type) == (
        "public",
        "authorization-code",
    )


@every_shape
@both_ways
def test_the_python_client_signs_in(served, offer, publish, allow, shape, document_url):
    offer(lambda: "Hello.", id="greet")
    publish(metadata := PUBLIC | SHAPES[shape])
    url = f"{served}/mcp/support{'/' if shape == 'vs-code' else ''}"
    own = ServerSettings(
        redirect_uri=metadata["redirect_uris"][0], allow_fixed_redirect_uri=True, registration_params=metadata
    )
    app = OAuthApp("Desk", store=InMemoryOAuthStore(), client_metadata_url=document_url, server_settings={url: own})
    auth = app.auth(url, user_id="ada")

    async def greet():
        async with mcp.Client(url, auth=auth) as client:
            return (await client.call_tool("greet")).content[0].text

    with start_blocking_portal() as portal:
        back = allow(portal.call(lambda: auth.start_authorization(session_id="tab")).url)
        portal.call(lambda: app.finish_authorization(back, user_id="ada", session_id="tab"))
        assert portal.call(greet) == "Hello."
    assert_signed_in(document_url)


@every_shape
@both_ways
def test_the_typescript_client_signs_in(node, served, offer, publish, allow, shape, document_url):
    offer(lambda: "Hello.", id="greet")
    publish(metadata := PUBLIC | SHAPES[shape])
    url = f"{served}/mcp/support{'/' if shape == 'vs-code' else ''}"
    order = json.dumps({"url": url, "metadata": metadata, "documentUrl": document_url})

    command = [node.program, FOLDER / "mcp_sign_in.js", order]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        try:
            tools, _ = client.communicate(allow(client.stdout.readline().strip()) + "\n", timeout=120)
        finally:
            client.kill()

    assert json.loads(tools) == ["greet"]
    assert_signed_in(document_url)


@pytest.mark.parametrize(
    "fault",
    [
        {"grant_types": ["client_credentials"]},
        {"token_endpoint_auth_method": "private_key_jwt"},
        {"token_endpoint_auth_method": "client_secret_post"},
        {"redirect_uris": ["javascript://editor/%0Aalert(1)"]},
    ],
)
def test_a_document_with_nothing_that_we_offer_is_refused(client, ada, publish, fault):
    publish(PUBLIC | SHAPES["cursor-alone"] | fault)
    client.force_login(ada)

    page = client.get("/o/authorize/", {"client_id": DOCUMENT, "response_type": "code"})

    assert (page.status_code, Application.objects.count()) == (400, 0)


def test_clients_with_a_document_count_towards_the_limit_on_registrations(client, ada, publish, monkeypatch):
    monkeypatch.setattr("tools_app.people.registered_clients.AN_HOUR", 0)
    publish(PUBLIC | SHAPES["cursor-alone"])
    client.force_login(ada)

    page = client.get("/o/authorize/", {"client_id": DOCUMENT, "response_type": "code"})

    assert (page.status_code, Application.objects.count()) == (400, 0)
