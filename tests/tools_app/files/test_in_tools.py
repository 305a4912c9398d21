"""Files as a tool's inputs and results."""

import asyncio
import contextlib
import dataclasses
import errno
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, BinaryIO

import pytest
from django.core.files import File as DjangoFile
from django.db import transaction
from pydantic import AfterValidator, BaseModel, Field

from tests.support.api import problem
from tests.tools_app.files.conftest import PNG, content_of
from tools_app import ConfigParam, File, Item, ToolContext, ToolResult, testing
from tools_app.definition import dialects
from tools_app.definition.errors import DeclarationError
from tools_app.files import storage
from tools_app.models import Call, StoredFile


class Report(BaseModel):
    picture: File | bytes


@dataclasses.dataclass
class Plain:
    picture: File | bytes


def from_a_folder_that_is_gone():
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "chart.png").write_bytes(PNG)
        return File(path)


def from_a_stream_that_was_just_written():
    with io.BytesIO() as stream:
        stream.write(PNG)
        return File(stream, name="chart.png")


def yielded():
    yield File(PNG)
    yield "Done."


def yielded_and_rolled_back():
    with contextlib.suppress(ZeroDivisionError), transaction.atomic():
        yield File(PNG)
        raise ZeroDivisionError


async def awaited():
    await asyncio.sleep(0)
    return File(PNG)


WAYS = {
    "alone": lambda: File(PNG, name="chart.png"),
    "bytes": lambda: PNG,
    "a stream": lambda: io.BytesIO(PNG),
    "a stream at its end, in a dict": lambda: {"chart": (stream := io.BytesIO()), "size": stream.write(PNG)},
    "a stream in place of the list": lambda: ToolResult("Done.", files=io.BytesIO(PNG)),
    "bytes in place of the list": lambda: ToolResult("Done.", files=PNG),
    "a stream of text over bytes": lambda: io.TextIOWrapper(io.BytesIO(PNG)),
    "renamed": lambda: File(File(PNG, name="chart.txt"), name="chart.png"),
    "called a JPEG": lambda: File(PNG, name="chart.png", media_type="image/jpeg"),
    "named by a path": lambda: File(PNG, name=Path("out/chart.png")),
    "twice in a dict": lambda: {"first": (file := File(PNG)), "all": [file]},
    "in a model": lambda: Report(picture=File(PNG)),
    "bytes in a model": lambda: Report(picture=PNG),
    "in a dataclass": lambda: Plain(File(PNG)),
    "bytes in a dataclass": lambda: Plain(PNG),
    "in an item": lambda: ToolResult(items=[Item(id=1, picture=File(PNG))]),
    "beside a result": lambda: ToolResult("Drawn.", files=[File(PNG)]),
    **{
        each.__name__: each
        for each in (
            from_a_folder_that_is_gone,
            from_a_stream_that_was_just_written,
            yielded,
            yielded_and_rolled_back,
            awaited,
        )
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_a_file_arrives_however_the_tool_gives_it(api, offer, contents, way):
    call = api.call(offer(WAYS[way], id="draw"))

    [file] = call["files"]
    assert (call["status"], file["media_type"], file["size"]) == ("succeeded", "image/png", len(PNG))
    assert file["name"].endswith(".png")
    assert file["id"] in call["model_output"]
    assert content_of(api, file) == PNG
    assert contents() == [PNG]


def test_a_yielded_file_is_in_its_progress_event(api, offer):
    call = api.call(offer(yielded))
    assert next(api.events(call))["data"]["files"] == call["files"]


def test_one_tools_file_is_the_next_ones_input(api, upload, shout):
    first = api.call(shout, {"text": upload(b"hello").json()["id"]})
    second = api.call(shout, {"text": first["files"][0]["id"]})
    assert (second["files"][0]["name"], content_of(api, second["files"][0])) == ("loud-loud-table.csv", b"HELLO")


@pytest.mark.parametrize("way", [lambda it: it["url"], lambda it: it, json.dumps, lambda it: f" {it['id'].upper()}"])
def test_a_file_may_be_named_as_models_name_it(api, upload, shout, way):
    file = upload().json()
    assert api.call(shout, {"text": way(file)})["inputs"] == {"text": file["id"]}


def test_files_may_be_optional_listed_or_nested(api, upload, offer):
    class Mail(BaseModel):
        attachments: list[File]

    @offer
    def pack(mail: Mail, cover: File | None = None):
        with zipfile.ZipFile(mail.attachments[0].open()) as archive, archive.fp:
            return [archive.namelist(), mail.attachments[1].read().decode(), cover]

    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writing:
        writing.writestr("inside.txt", "")
    mail = {"attachments": json.dumps([upload(archive.getvalue(), "a.zip").json()["id"], "data:,hello%21"])}

    assert json.loads(api.call(pack, {"mail": mail, "cover": ""})["result"]) == [["inside.txt"], "hello!", None]


def test_a_data_url_is_stored_once_and_recorded_as_an_id(api, shout):
    inputs = {"text": "data:text/plain;name=hi%20there.txt;base64,aGk"}
    first, repeat, other = (api.call(shout, inputs, key=key) for key in "aab")

    stored = StoredFile.objects.get(name="hi there.txt")
    assert first["inputs"] == other["inputs"] == {"text": str(stored.pk)}
    assert (repeat["id"], content_of(api, first["files"][0])) == (first["id"], b"HI")


@pytest.mark.parametrize("text", ["table.csv", "a,b\n1,2", "data:;base64,a*b", "data:", 7, "somebody else's"])
def test_anything_but_the_users_own_file_is_an_error_in_that_field(api, upload, shout, bob, text):
    text = upload(by=api.of(bob)).json()["id"] if text == "somebody else's" else text
    reply = api.execute(shout, {"text": text})
    assert (problem(reply), reply.json()["errors"][0]["field"]) == ((422, "invalid_inputs"), "text")
    assert not Call.objects.exists()


@pytest.mark.parametrize("dialect", dialects.DIALECTS)
def test_every_dialect_tells_the_model_to_give_an_id(api, offer, dialect):
    @offer
    def read(text: File, more: list[File] | None = None):
        """Reads.

        Args:
            text: A letter
        """

    listing = api.get("/agents/support/tools", format=dialect).text
    assert "A letter. Give the id of a file" in listing
    assert (listing.count("Give the id of a file"), "x-file" in listing) == (2, False)


def test_an_approval_covers_the_file_and_no_other(api, upload, offer, rita, bob, finance):
    @offer(needs_approval="reviewer", row={"reviewer_group": finance})
    def send(letter: File):
        return File(b"receipt")

    letter, unrelated, reviewer = upload(b"Dear").json(), upload().json(), api.of(rita)
    call = api.call(send, {"letter": letter["id"]})
    reviewer.decide("approve", call)

    [receipt] = api.read(call, wait=30)["files"]
    assert content_of(reviewer, letter) == b"Dear"
    assert [reviewer.get(f"/files/{each['id']}").status_code for each in (unrelated, receipt)] == [404, 404]
    assert reviewer.request("DELETE", f"/files/{letter['id']}").status_code == 404
    assert api.of(bob).get(f"/files/{letter['id']}").status_code == 404
    assert reviewer.read(call)["files"] == []


def test_direct_execution_and_jobs_take_and_give_files(api, shout, ada, jobs):
    outcome = shout.execute(agent="support", inputs={"text": File(b"a", name="a.txt")})
    assert shout.execute(agent="support", inputs={"text": outcome.files[0]}).files[0].name == "loud-loud-a.txt"
    assert api.get(f"/files/{outcome.files[0].id}").status_code == 404

    job = shout.enqueue(agent="support", user=ada, inputs={"text": File(io.StringIO("b"))})
    jobs.run()
    assert content_of(api, api.read({"id": job})["files"][0]) == b"B"


def test_a_projects_tests_need_no_storage(rows, shout, settings, monkeypatch):
    monkeypatch.setattr("tools_app.files.storage.fallback_url", "")
    settings.EXULU_FILES_URL = ""
    assert testing.submit(shout, {"text": File(b"a")}).files[0].read() == b"A"


def test_a_file_that_is_too_large_fails_a_call_that_has_run(api, offer, settings, contents):
    class Endless(io.RawIOBase):
        def readinto(self, buffer):
            return len(buffer)

    settings.EXULU_MAX_FILE_BYTES = 1000
    call = api.call(offer(lambda: Report(picture=File(Endless())), id="draw"))
    assert (call["error"]["code"], contents()) == ("result_too_large", [])
    assert "The tool ran" in call["model_output"]


def test_a_secret_is_masked_in_a_files_name(api, offer, variable):
    @offer(config=[ConfigParam("key", type="variable")], row={"variables": {"key": variable("key", "sk-hush-hush").pk}})
    def export(ctx: ToolContext):
        return File(b"", name=f"{ctx.config['key']}.txt")

    assert api.call(export)["files"][0]["name"] == "***.txt"


def test_a_file_that_a_module_keeps_outlives_the_copy_that_a_user_deletes(api, offer, bob):
    logo = File(PNG, name="logo.png")

    @offer
    def brand(picture: File = logo):
        return picture

    for user in (api, api, api.of(bob)):
        [file] = user.call(brand)["files"]
        assert content_of(user, file) == PNG
        user.request("DELETE", f"/files/{file['id']}")
    assert "logo.png" not in api.get("/agents/support/tools").text


def test_many_threads_can_read_one_file():
    content = b"".join(b"%8d" % number for number in range(200_000))
    file = File(content)
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda _: file.read() == content, range(16)))


def test_a_tool_can_hand_on_a_file_that_it_has_yielded(api, offer, shout, contents):
    @offer
    def relay():
        yield (file := File(b"a", name="a.txt"))
        yield shout.execute(agent="support", inputs={"text": file}).files[0]

    assert [each["name"] for each in api.call(relay)["files"]] == ["a.txt", "loud-a.txt"]
    assert contents() == [b"A", b"a"]


def test_an_input_opens_as_an_ordinary_stream(api, upload, offer):
    @offer
    def rows(table: File):
        with table.open() as stream:
            next(stream)
            return [[line.decode() for line in stream], stream.name, isinstance(stream, io.BufferedReader)]

    call = api.call(rows, {"table": upload(b"a,b\n1,2\n").json()["id"]})
    assert json.loads(call["result"]) == [["1,2\n"], "table.csv", True]


@pytest.mark.parametrize(
    ("hint", "fix"),
    [
        (str | File, "two optional inputs"),
        (list[File | str] | None, "two optional inputs"),
        (Report, "two optional inputs"),
        (Annotated[File, Field(max_length=1000)], "in a validator"),
        (Annotated[File, Field(le=1000)], "in a validator"),
        (Annotated[File | None, Field(pattern="csv$")], "in a validator"),
        (DjangoFile, "the type tools_app.File"),
        (BinaryIO, "the type tools_app.File"),
    ],
)
def test_a_file_input_that_cannot_work_is_refused_with_the_fix(offer, hint, fix):
    def read(source: hint):
        """Reads."""

    with pytest.raises(DeclarationError, match=fix):
        offer(read)


def test_a_validator_can_refuse_a_file(api, offer):
    def small(file):
        if file.size > 1:
            raise ValueError("It is too large")
        return file

    @offer
    def read(text: Annotated[File, AfterValidator(small)]):
        return text.read().decode()

    assert api.call(read, {"text": "data:,a"})["result"] == "a"
    assert "too large" in api.execute(read, {"text": "data:,ab"}).json()["errors"][0]["message"]


def test_text_keeps_the_encoding_and_the_line_ends_that_it_was_written_in():
    text = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    text.write("é\n")
    assert File(text).read() == b"\xe9\r\n"


def test_a_file_cannot_be_changed_and_the_error_says_what_to_write():
    file = File(b"a", name="a.txt")
    with pytest.raises(AttributeError, match=r"File\(file, name="):
        file.name = "../b.txt"
    with pytest.raises(ValueError, match="TextIOWrapper"):
        file.open("r")
    with file.open("rb") as stream:
        assert (stream.read(), file.name) == (b"a", "a.txt")


def test_a_copy_takes_a_file_into_another_users_call(shout, ada):
    [file] = shout.execute(agent="support", inputs={"text": File(b"a", "a", "text/csv")}).files
    assert shout.execute(agent="support", user=ada, inputs={"text": File(file)}).files[0].name == "loud-loud-a"
    assert File(File(b"a", "a", "text/csv")).media_type == "text/csv"


def test_a_result_that_holds_one_of_djangos_files_is_told_to_wrap_it(api, offer):
    api.call(offer(lambda: DjangoFile(io.BytesIO(PNG)), id="draw"))
    assert "wrap it in tools_app.File" in Call.objects.get().traceback


def test_an_input_that_the_storage_has_lost_is_named_as_the_cause(api, upload, shout):
    file = upload().json()
    storage.delete(file["id"])
    error = api.call(shout, {"text": file["id"]})["error"]
    assert error["message"] == "The tool crashed. The file could not be read. No such file or directory."


def test_a_full_temporary_folder_refuses_a_data_url_with_the_cause(api, shout, monkeypatch):
    def fail(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.SpooledTemporaryFile.write", fail)
    assert problem(api.execute(shout, {"text": "data:,a"})) == (503, "storage_unavailable")


def test_without_a_storage_bytes_are_unwritable_and_the_call_says_what_to_set(api, offer, settings, monkeypatch):
    monkeypatch.setattr("tools_app.files.storage.fallback_url", "")
    settings.EXULU_FILES_URL = ""
    call = api.call(offer(lambda: b"\xff", id="draw"))

    assert (call["status"], call["error"]["code"]) == ("failed", "result_unwritable")
    assert call["model_output"].startswith("The tool ran")
    assert "EXULU_FILES_URL" in call["model_output"]
