"""Gitea, through its own document. And Prism, which judges requests by a document."""

import contextlib
import io
import json
import random
import zipfile

import pytest
from django.test import Client

from tests.support.environment import free_port
from tests.support.gitea import Gitea
from tests.support.inventing import FILE, value_for
from tests.support.node import FOLDER
from tests.support.process import Process
from tests.tools_app.files.conftest import content_of
from tests.tools_app.openapi.conftest import TEXT, body, document, fields
from tools_app.models import SourceState
from tools_app.setup import manifest

pytestmark = [pytest.mark.slow, pytest.mark.database("sqlite")]


@pytest.fixture(scope="module")
def gitea():
    with Gitea() as gitea:
        yield gitea


@contextlib.contextmanager
def prism(node, file):
    """Gives its address. It answers 400, 415 or 422 to a request that doesn't fit the document."""
    script, port = FOLDER / "node_modules/@stoplight/prism-cli/dist/index.js", free_port()
    command = [node.program, script, "mock", "--host", "127.0.0.1", "--port", port, "--multiprocess=false", file]
    process = Process(command, file.with_suffix(".log"), lambda: "is listening" in process.log)
    try:
        process.start()
        yield f"http://127.0.0.1:{port}", process
    finally:
        process.kill()


def judged(api, tools, process, dice, rounds=1):
    """How many requests Prism passed, and what it said of the others."""
    faults = {}
    for tool in [*tools] * rounds:
        before, inputs = len(process.log), value_for(tool["input_schema"], dice)
        reply = api.execute(tool["id"], inputs).json()
        if "HTTP 4" in str(reply.get("error")) and "passed the validation rules" not in process.log[before:]:
            faults[tool["id"]] = (inputs, reply["error"]["message"], process.log[before:][-600:])
    return process.log.count("The request passed the validation rules"), faults


def test_prism_passes_requests_in_every_style_and_kind_of_body(node, connect, listed, api, tmp_path):
    numbers = {"type": "array", "items": {"type": "integer"}, "minItems": 2}
    point = fields("x", "y", x={"type": "integer"}, y={"type": "integer"}) | {"additionalProperties": False}
    thing = fields("name", name=TEXT, count={"type": "integer"}, on={"type": "boolean"})
    ways = [  # Prism itself misreads spaceDelimited, and crashes on a list in a path.
        *(("query", style, False, numbers) for style in ("form", "pipeDelimited")),
        *(("query", style, True, point) for style in ("form", "deepObject")),
        *(("path", style, False, {"type": "integer"}) for style in ("label", "matrix")),
        ("query", "form", True, numbers),
        ("query", "form", True, TEXT),
        ("path", "simple", False, TEXT),
        ("header", "simple", False, numbers),
    ]
    ok = {"responses": {"204": {"description": "Done"}}}
    paths = {}
    for number, (place, style, explode, schema) in enumerate(ways):
        given = {"name": "p", "in": place, "required": True, "style": style, "explode": explode, "schema": schema}
        paths[f"/p{number}{'/{p}' * (place == 'path')}"] = {"get": {"parameters": [given], **ok}}
    bodies = {
        "application/json": fields("at", at=point, all={"type": "array", "items": thing}),
        "application/x-www-form-urlencoded": thing,
        "multipart/form-data": fields("scan", "name", name=TEXT, scan={"type": "string", "format": "binary"}),
        "text/plain": TEXT,
    }
    paths |= {f"/b{n}": {"post": {"requestBody": body(bodies[it], it), **ok}} for n, it in enumerate(bodies)}
    (file := tmp_path / "styles.json").write_text(json.dumps(document(paths)))

    with prism(node, file) as (url, process):
        connect(file.read_bytes(), url=url)
        assert judged(api, listed().values(), process, random.Random(1), 3) == (3 * len(paths), {})


def test_prism_passes_requests_for_giteas_operations(node, gitea, connect, listed, api, tmp_path):
    served = gitea.site.get(f"{gitea.url}/swagger.v1.json").json() | {"security": []}
    dice = random.Random(1)
    served["paths"] = dict(dice.sample(sorted(served["paths"].items()), 50))
    (file := tmp_path / "gitea.json").write_text(json.dumps(served))

    with prism(node, file) as (url, process):
        connect(file.read_bytes(), url=url)
        passed, faults = judged(api, listed().values(), process, dice)

    assert (faults, passed > 0.9 * len(listed())) == ({}, True)


def test_users_work_in_gitea_each_with_their_own_key(gitea, transactional_db, support, api, ada):
    key = gitea.add_user("ada")
    gitea.post("/admin/users/ada/orgs", username="acme")
    gitea.post("/orgs/acme/repos", name="shop", auto_init=True, readme="Default", default_branch="main")
    row = {"enabled": True, "fixed": {"owner": "acme"}}
    names = ("issueCreateIssue", "issueCreateIssueAttachment", "repoGetArchive")
    source = {
        "document": f"{gitea.url}/swagger.v1.json",
        "url": f"{gitea.url}/api/v1",
        "auth": {"type": "user_key", "prefix": "token "},
    }
    tools = {f"git_{name}": row for name in names}
    manifest.apply(json.dumps({"sources": {"git": source}, "agents": {"support": {"tools": tools}}}))
    assert SourceState.objects.get().left_out == {}

    call = api.call("git_repoGetArchive", {"repo": "shop", "archive": "main.zip"})
    (browser := Client()).force_login(ada)
    browser.post(call["action"]["url"], {"key": key})
    [archive] = api.read(call, wait=60)["files"]
    assert "shop/README.md" in zipfile.ZipFile(io.BytesIO(content_of(api, archive))).namelist()

    def approved(tool, **inputs):
        return json.loads(api.decide("approve", api.call(tool, {"repo": "shop", **inputs})).json()["result"])

    issue = approved("git_issueCreateIssue", body={"title": "Grüße & more"})
    attached = approved("git_issueCreateIssueAttachment", index=issue["number"], body={"attachment": FILE})
    assert (issue["title"], issue["user"]["login"], attached["name"]) == ("Grüße & more", "ada", "notes.txt")
