"""An operation's own OAuth scopes are asked for when a call needs them."""

import pytest

from tests.tools_app.openapi.conftest import document
from tests.tools_app.sources.test_signing_in import consent, provider  # noqa: F401 (a fixture)


@pytest.fixture
def shop(connect, provider):  # noqa: F811
    flow = {"authorizationUrl": f"{provider.url}/authorization", "tokenUrl": f"{provider.url}/token", "scopes": {}}
    schemes = {"account": {"type": "oauth2", "flows": {"authorizationCode": flow}}}
    operations = {
        "get": {"operationId": "look", "security": [{"account": ["read"]}]},
        "post": {"operationId": "save", "security": [{"account": ["admin", "all"]}, {"account": ["write"]}]},
    }
    content = document({"/things": operations}, components={"securitySchemes": schemes})
    connect(content, auth={"type": "oauth", "client_id": "our-id"})
    return provider


def test_each_operation_asks_for_its_own_scopes(shop, service, api, ada):
    first = api.call("shop_look")
    assert consent(ada, first, shop)["scope"] == "read"
    assert api.read(first, wait=30)["status"] == "succeeded"

    service.answer = lambda request: request.reply(403 if len(shop.issued) == 1 else 200, {})
    second = api.call("shop_save")
    assert consent(ada, second, shop)["scope"] == "read write"
    assert api.read(second, wait=30)["status"] == "succeeded"

    service.answer = lambda request: request.reply(403, {"why": "Not yours."})
    assert "Not yours." in api.call("shop_save")["error"]["message"]
