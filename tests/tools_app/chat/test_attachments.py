import base64
import json
import re

import pytest

from tests.support.model import Use
from tools_app import File, ToolResult
from tools_app.files import inline, store
from tools_app.models import Call, StoredFile


def attach(chat, name, media_type, content):
    url = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    part = {"type": "file", "filename": name, "mediaType": media_type, "url": url}
    chat.messages.append({"role": "user", "parts": [part]})


def test_the_model_learns_an_attachments_id_and_hands_it_to_a_tool(chat, model, offer):
    @offer
    def count(table: File):
        return ToolResult("long " * 10_000, files=[File(b"%d" % table.size, name="count.txt")])

    attach(chat, "sales.csv", "text/csv", b"north,1\n" * 70_000)
    attach(chat, "shop.png", "image/png", b"\x89PNG")
    model.script = [lambda request: Use("count", {"table": re.search(r"bytes\), id ([\w-]+)", json.dumps(request))[1]})]

    chat.say("How large is it?")
    [made] = [chunk["data"] for chunk in chat.chunks if chunk["type"] == "data-call"][-1]["files"]
    chat.say("Thanks.")

    sent = json.dumps(model.requests[-1])
    assert (made["id"] in sent, "data:image/png" in sent, "north,1" in sent) == (True, True, False)
    assert sorted(StoredFile.objects.values_list("name", "size")) == [
        ("count.txt", 6),
        ("sales.csv", 560_000),
        ("shop.png", 4),
    ]


def test_with_no_storage_and_no_tool_for_files_the_model_gets_the_attachment_itself(chat, model, settings, monkeypatch):
    monkeypatch.setattr("tools_app.files.storage.fallback_url", "")
    settings.EXULU_FILES_URL = ""
    attach(chat, "notes.md", "text/markdown", b"Remember the milk.")
    chat.say("What is this?")
    assert "Remember the milk." in json.dumps(model.requests[-1])


@pytest.mark.parametrize("is_uploaded", [False, True])
@pytest.mark.parametrize(
    ("url", "seen"),
    [
        ("data:text/plain;base64,Y2Fm6Q==", "it is not UTF-8 text"),
        ("data:text/plain,the%20milk", "the milk"),
        ("data:text/plain;name=a.txt;base64,dGhlIG1pbGs", "the milk"),
        ("data:image/png;base64,/9j/4A==", "data:image/jpeg;base64,/9j/4A=="),
        ("data:image/png;base64,", "it is not a picture"),
    ],
)
def test_an_untidy_attachment_does_not_end_the_conversation(chat, model, ada, url, seen, is_uploaded):
    if is_uploaded:
        url = store.as_json(store.save(inline.from_data_url(url), ada).described)["url"]
    chat.messages.append({"role": "user", "parts": [{"type": "file", "mediaType": "", "url": url}]})
    chat.say("What is this?")
    assert seen in json.dumps(model.requests[-1])


@pytest.mark.parametrize("way", [lambda it: it["id"], lambda it: it["url"], lambda it: it, lambda it: "data:,Dear"])
@pytest.mark.parametrize("is_swapped", [False, True])
def test_an_approval_holds_for_the_file_however_the_model_named_it(chat, model, offer, ada, way, is_swapped):
    @offer(needs_approval=True)
    def send(letter: File, to: list[str]):
        return f"Sent {letter.read().decode()}."

    letter = store.as_json(store.save(File(b"Dear"), ada).described)
    model.script = [Use("send", {"letter": way(letter), "to": '["bob"]'})]
    chat.say("Send it.")
    if is_swapped:
        chat.parts[1]["input"]["letter"] = "data:,Other"
    chat.answer(True)

    assert Call.objects.get().status == ("awaiting_approval" if is_swapped else "succeeded")
