import json

import pytest
import yaml

from tests.support.http_api import HttpApi
from tools_app.setup import manifest

TEXT = {"type": "string"}


def document(paths, *, version="3.0.3", **top):
    return {"swagger" if version == "2.0" else "openapi": version, "info": {"title": "Shop"}, "paths": paths, **top}


def one(method="post", path="/things", top=None, **operation):
    """A document whose only tool is `shop_it`."""
    return document({path: {method: {"operationId": "it", **operation}}}, **(top or {}))


def body(schema, media_type="application/json", **more):
    return {"required": True, "content": {media_type: {"schema": schema, **more}}}


def fields(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


@pytest.fixture
def service():
    with HttpApi() as service:
        yield service


@pytest.fixture
def connect(transactional_db, support, service, tmp_path):
    """Connects a document as the source `shop`, and switches all its tools on with no approval unless told."""

    def connect(content=None, *, row=None, **source):
        if content is not None:
            (tmp_path / "api").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        source = {"document": "api", "url": f"{service.url}/v1", **source}
        tools = {"shop_*": {"enabled": True, "approval": "never", **(row or {})}}
        text = yaml.safe_dump({"sources": {"shop": source}, "agents": {"support": {"tools": tools}}})
        return manifest.apply(text, folder=tmp_path)

    return connect


@pytest.fixture
def send(api, service):
    """Calls `shop_it`, and gives the request that arrived."""

    def send(inputs=None, tool="shop_it"):
        call = api.call(tool, inputs)
        assert call["status"] == "succeeded", call
        return service.received[-1]

    return send


@pytest.fixture
def listed(api):
    return lambda: {each["id"]: each for each in api.get("/agents/support/tools").json()["results"]}
