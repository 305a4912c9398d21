"""What is still under way when a person is erased brings nothing of theirs back."""

import contextlib
import threading

from django.db import connection
from pydantic import BaseModel, field_validator

from tests.support.api import problem
from tests.tools_app.company.test_erasure import NAME, WORDS, erase, everything, folder  # noqa: F401 (fixtures)
from tools_app import File, ToolContext
from tools_app.definition.errors import Refusal
from tools_app.files import storage, store

# ruff: noqa: F811


def test_a_tool_that_goes_on_running_brings_nothing_back(api, offer, folder, django_user_model):
    started, erased, ended = (threading.Event() for _ in range(3))
    other = offer(lambda: "done", id="other")

    @offer
    def slow(text: str, ctx: ToolContext):
        started.set()
        erased.wait(20)
        try:
            with contextlib.suppress(Refusal):
                ctx.enqueue(other, {})
            return File(text.encode(), name=f"{text}.txt")
        finally:
            ended.set()

    hers = api.of(django_user_model.objects.create_user(NAME))
    hers.call(slow, {"text": WORDS}, wait=0)
    assert started.wait(20)
    erase(NAME, "--noinput")
    erased.set()
    assert ended.wait(20)

    left = everything(folder)
    assert (NAME in left, WORDS in left) == (False, False)


def test_an_upload_that_ends_while_it_is_being_deleted_leaves_no_content(transactional_db, ada, folder, monkeypatch):
    write, delete, deleted, uploaded = storage.write, storage.delete, threading.Event(), threading.Event()
    eraser = threading.Thread(target=lambda: (erase("ada", "--noinput"), connection.close()))

    def slow_write(*arguments):
        eraser.start()
        assert deleted.wait(20)
        write(*arguments)

    def slow_delete(key):
        delete(key)
        if threading.current_thread() is eraser:
            deleted.set()
            uploaded.wait(20)

    monkeypatch.setattr(storage, "write", slow_write)
    monkeypatch.setattr(storage, "delete", slow_delete)
    with contextlib.suppress(Refusal):
        store.save(File(WORDS.encode(), name="notes.txt"), ada)
    uploaded.set()
    eraser.join()

    assert WORDS not in everything(folder)


def test_a_request_that_is_refused_after_their_erasure_leaves_no_name(api, offer, folder, django_user_model):
    class Order(BaseModel):
        text: str

        @field_validator("text")
        @classmethod
        def take_long_enough_for_an_erasure(cls, text):
            erase(NAME, "--noinput")
            raise ValueError(f"{text} is sold out")

    def order(inputs: Order): ...

    reply = api.of(django_user_model.objects.create_user(NAME)).execute(offer(order), {"inputs": {"text": WORDS}})

    assert problem(reply) == (422, "invalid_inputs")
    left = everything(folder)
    assert (NAME in left, WORDS in left) == (False, False)
