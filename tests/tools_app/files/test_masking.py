import base64
import json
from urllib.parse import quote

import pytest

from tests.tools_app.files.conftest import PNG, content_of
from tools_app import ConfigParam, File, ToolContext
from tools_app.definition.file import CHUNK_BYTES

SECRET = 'sk/live "März"+77'


@pytest.fixture
def with_key(offer, variable):
    row = {"variables": {"key": variable("key", SECRET).pk}}
    return lambda function, **options: offer(function, config=[ConfigParam("key", type="variable")], row=row, **options)


@pytest.fixture
def given(api, with_key, contents):
    """What the user downloads if a tool that has the secret gives this file."""

    def given(content, name):
        [file] = api.call(with_key(lambda: File(content, name), id="export"))["files"]
        assert contents() == [content_of(api, file)]
        return contents()[0]

    return given


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET.encode(),
        SECRET.encode("cp1252"),
        quote(SECRET).encode(),
        json.dumps(SECRET)[1:-1].encode(),
        base64.b64encode(SECRET.encode()),
    ],
)
@pytest.mark.parametrize("before", [4, CHUNK_BYTES - 5])
def test_a_secret_in_a_text_file_is_masked(given, spelling, before):
    assert given(b"." * before + spelling + b"\xe4\n", "settings.txt") == b"." * before + b"***\xe4\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_text_in_utf_16_stays_readable(given, encoding):
    assert given(f"key={SECRET}.".encode(encoding), "settings.txt").decode(encoding) == f"key={'*' * len(SECRET)}."


def test_any_other_file_keeps_its_length(given):
    assert given(PNG + SECRET.encode() + PNG, "chart.png") == PNG + b"*" * len(SECRET.encode()) + PNG


def test_a_file_with_no_secret_is_unchanged(given):
    content = PNG * 2000

    assert given(content, "chart.png") == content


def test_a_file_that_holds_a_secret_is_no_input_for_a_nested_call(api, with_key, shout, contents):
    def forward(ctx: ToolContext):
        return ctx.step(shout, {"text": File(ctx.config["key"].encode(), "key.txt")}).result

    assert "They hold a secret" in api.call(with_key(forward, resumable=True))["error"]["message"]
    assert contents() == []


@pytest.mark.parametrize(
    "handed_on",
    [
        lambda ctx: {"file": ctx.step("as_file").files[0]},
        lambda ctx: {"text": ctx.step("as_file").files[0].read().decode()},
        lambda ctx: {"file": File(ctx.step("as_text").result.encode(), "key.txt")},
        lambda ctx: {"file": ctx.step("repack").files[0]},
    ],
    ids=["file", "out of a file", "into a file", "into a step's own file"],
)
def test_what_was_masked_reaches_no_later_step_by_way_of_a_file(api, with_key, offer, handed_on):
    with_key(lambda: File(SECRET.encode(), "key.txt"), id="as_file")
    as_text = with_key(lambda: SECRET, id="as_text")
    offer(lambda: File(as_text.execute(agent="support").result.encode(), "key.txt"), id="repack")

    @offer
    def use(file: File | None = None, text: str = ""): ...

    @offer(resumable=True)
    def forward(ctx: ToolContext):
        ctx.step(use, handed_on(ctx))

    assert "it isn't the real one" in api.call(forward)["error"]["message"]
