"""Uploading and downloading, with untidy names, broken bodies and a storage that fails."""

import errno
import socket
import threading
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone
from django.utils.http import parse_header_parameters

from tests.support.api import Api, problem
from tests.support.waiting import PATIENCE, wait_for
from tests.tools_app.files.conftest import content_of
from tools_app.calls.upkeep import marks, sweep
from tools_app.files import storage
from tools_app.models import Call, StoredFile

FORM = {"Content-Type": "multipart/form-data; boundary=x"}
PART = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'


def test_a_file_larger_than_any_body_goes_up_and_down_and_is_deleted(http, contents):
    content = bytes(range(256)) * 24_000
    reply = http.post("/files", files={"file": ("data.bin", content)}, data={"purpose": "any"})
    file = reply.json()

    assert (reply.status_code, list(file)) == (201, ["id", "name", "media_type", "size", "url"])
    download = http.get(file["url"])
    assert (download.content == content, download.headers["Content-Length"]) == (True, str(len(content)))
    assert http.get("/files").json()["results"] == [file]
    assert [http.delete(file["url"]).status_code for _ in range(2)] == [204, 404]
    assert (http.get(file["url"]).status_code, contents()) == (404, [])


@pytest.mark.parametrize(
    ("sent", "name", "media_type"),
    [
        ("../../etc/notes.txt", "notes.txt", "text/plain"),
        ('say "hi"; x=\r\nSet-Cookie: a.CSV', 'say "hi"; x= Set-Cookie: a.CSV', "text/csv"),
        ("<script>отчёт 報告\u202e.html", "<script>отчёт 報告 .html", "text/html"),
        ("drawing.svg", "drawing.svg", "image/svg+xml"),
        ("a" * 300 + ".pdf", "a" * 196 + ".pdf", "application/pdf"),
        ("..", "file.bin", "application/octet-stream"),
    ],
)
def test_a_name_stays_a_name_and_nothing_runs_on_our_origin(http, sent, name, media_type):
    file = http.post("/files", files={"file": (sent, b"<script>", "application/octet-stream")}).json()
    headers = http.get(file["url"]).headers

    assert (file["name"], file["media_type"]) == (name, media_type)
    assert parse_header_parameters(headers["Content-Disposition"]) == ("attachment", {"filename": name})
    assert headers["Content-Security-Policy"].startswith("sandbox;")
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (PART + b"half", FORM),
        (b"no boundary", FORM),
        (b"--x--\r\n", FORM),
        (PART + b"one\r\n" + PART + b"two\r\n--x--\r\n", FORM),
        (PART.replace(b'; filename="a.txt"', b"") + b"a.txt\r\n--x--\r\n", FORM),
        (PART.replace(b'"file"', b'"other"') + b"a" * 100_000 + b"\r\n--x--\r\n", FORM),
        (b"a,b", {"Content-Type": "text/csv"}),
    ],
    ids=range(7),
)
def test_a_broken_upload_is_explained_and_keeps_nothing(http, contents, body, headers):
    assert problem(http.post("/files", content=body, headers=headers)) == (400, "malformed")
    assert (StoredFile.objects.count(), contents()) == (0, [])


@pytest.mark.parametrize(("has_token", "status"), [(True, b"413"), (False, b"401")])
def test_a_huge_upload_is_refused_before_its_body_is_sent(served, api, has_token, status):
    lines = ["POST /api/v1/files HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {2**30}", "Expect: 100-continue"]
    lines += [f"{name}: {value}" for name, value in (FORM | (api.headers if has_token else {})).items()]
    with socket.create_connection(("127.0.0.1", urlsplit(served).port), timeout=PATIENCE) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        assert connection.recv(12) == b"HTTP/1.1 " + status


def test_the_limits_hold_to_the_byte_and_without_a_length(http, settings, contents):
    def send(size):
        return http.post("/files", content=iter([PART, b"a" * size, b"\r\n--x--\r\n"]), headers=FORM)

    settings.EXULU_MAX_FILE_BYTES, settings.EXULU_MAX_USER_FILE_BYTES = 5000, 10_000
    assert problem(send(5001)) == (413, "too_large")
    first = send(5000).json()
    assert problem(send(5000)) == (413, "storage_quota")
    http.delete(first["url"])
    assert (send(5000).status_code, len(contents())) == (201, 1)


def test_each_delegated_user_has_files_of_their_own(api, upload, shop):
    one, other = (Api.of_application(shop, name) for name in ("one", "other"))
    file = upload(b"mine", by=one).json()
    assert (content_of(one, file), other.get(f"/files/{file['id']}").status_code) == (b"mine", 404)


def test_an_upload_with_a_cookie_needs_the_csrf_token(api, ada):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(ada)
    browser.cookies["csrftoken"] = token = "t" * 32

    def send(**headers):
        return browser.post("/api/v1/files", {"file": SimpleUploadedFile("a.txt", b"a")}, headers=headers).status_code

    assert (send(), send(**{"X-CSRFToken": token})) == (403, 201)


def test_a_full_disk_is_named_and_leaves_no_half_file(api, upload, offer, contents, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tools_app.files.storage.os.fsync", fail)
    reply, call = upload(), api.call(offer(lambda: b"\xff", id="draw"))

    assert (problem(reply), call["error"]["code"]) == ((503, "storage_unavailable"), "result_unwritable")
    assert "No space left" in reply.json()["detail"]
    assert "No space left" in call["model_output"]
    assert (StoredFile.objects.count(), contents()) == (0, [])


def test_without_a_storage_the_reply_says_what_to_set(upload, settings, monkeypatch):
    monkeypatch.setattr("tools_app.files.storage.fallback_url", "")
    settings.EXULU_FILES_URL = ""
    assert problem(reply := upload()) == (409, "not_configured")
    assert "EXULU_FILES_URL" in reply.json()["detail"]


def test_a_project_may_bring_its_own_storage(api, upload, settings, contents):
    settings.STORAGES = settings.STORAGES | {"exulu_files": {"BACKEND": "django.core.files.storage.InMemoryStorage"}}
    assert (content_of(api, upload(b"kept").json()), contents()) == (b"kept", [])


def test_unused_uploads_go_after_a_day_and_other_files_with_their_calls(
    api, upload, shout, contents, settings, monkeypatch
):
    upload(b"unused")
    used = upload(b"used").json()
    old, _ = (api.call(shout, {"text": used["id"]}) for _ in range(2))
    sweep.sweep()
    assert len(contents()) == 4

    StoredFile.objects.update(due_at=timezone.now())
    sweep.sweep()
    assert contents() == [b"USED", b"USED", b"used"]

    settings.EXULU_RETENTION_DAYS = 30
    monkeypatch.setattr(marks, "all_counted_until", timezone.now)
    for calls, left in [(Call.objects.filter(pk=old["id"]), [b"USED", b"used"]), (Call.objects.all(), [])]:
        calls.update(finished_at=timezone.now() - timedelta(days=31))
        sweep.sweep()
        assert (contents(), StoredFile.objects.count()) == (left, len(left))


def test_what_a_crash_leaves_is_never_served_and_is_swept_up(api, upload, contents, monkeypatch):
    def crash(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr("tools_app.files.storage.os.fsync", crash)
    with pytest.raises(KeyboardInterrupt):
        upload(b"half")

    row = StoredFile.objects.get()
    assert (api.get(f"/files/{row.pk}").status_code, contents()) == (404, [b"half"])
    assert row.due_at < timezone.now() + timedelta(minutes=61)
    StoredFile.objects.update(due_at=timezone.now())
    sweep.sweep()
    assert contents() == []


def test_a_storage_that_hangs_does_not_hold_up_a_servers_sweeper(upload, contents, monkeypatch):
    asked, answers, delete = [], threading.Event(), storage.delete

    def hang(file_id):
        asked.append(file_id)
        answers.wait(PATIENCE)
        delete(file_id)

    upload(b"one"), upload(b"two")
    monkeypatch.setattr(storage, "delete", hang)
    StoredFile.objects.update(due_at=timezone.now())

    sweep.sweep(wait_for_files=False)
    wait_for(lambda: asked)
    sweep.sweep(wait_for_files=False)
    assert (len(asked), len(contents())) == (1, 2)

    answers.set()
    wait_for(lambda: sweep.sweep(wait_for_files=False) is not None and not StoredFile.objects.exists())
    assert contents() == []
