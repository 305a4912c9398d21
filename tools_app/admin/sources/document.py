"""The OpenAPI document in a source's form, and what it proposes for the other fields.

A file is stored first as one of the administrator's own files, and the form holds only its id. So it can be larger than
a form may be, and it is still there after an error or a trial.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest

from tools_app.definition.errors import Refusal
from tools_app.definition.file import File
from tools_app.files import store
from tools_app.models import Source, StoredFile
from tools_app.models.fields import User
from tools_app.models.source import Auth, KeyPlace
from tools_app.sources.base import MAX_DOCUMENT_BYTES

TOO_LARGE = f"The document is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB."


@dataclass
class Reading:
    """What one request has learned of a document before its form is saved."""

    problem: str = ""
    suggested: dict[str, Any] = field(default_factory=dict)


def reading_for(request: HttpRequest) -> Reading:
    return vars(request).setdefault("exulu_reading", Reading())  # type: ignore[no-any-return]


def keep_the_file(request: HttpRequest) -> None:
    """Without JavaScript the file comes with the form. Store it as the page's script would have."""
    sent = request.FILES.get("document_file")
    if not sent:
        return
    data: Any = request.POST.copy()
    try:
        if (sent.size or 0) > MAX_DOCUMENT_BYTES:
            raise Refusal(TOO_LARGE)
        data["upload"] = str(store.save_once(File(sent, name=sent.name), request.user).pk)
    except Refusal as refusal:
        reading_for(request).problem = refusal.detail
    request.POST = data


def uploaded(file_id: str, user: User) -> StoredFile:
    row = store.own([file_id], user).get(file_id)
    if not row:
        raise ValidationError("The uploaded file is no longer kept. Choose it again.")
    if row.size > MAX_DOCUMENT_BYTES:
        raise ValidationError(TOO_LARGE)
    return row


def content_of(row: StoredFile) -> bytes:
    try:
        return store.as_file(row.described).read()
    except (Refusal, OSError):
        raise ValidationError("The uploaded file can't be read. Choose it again.") from None


class Proposed:
    """Those of a document's suggestions that differ from what the source has."""

    def __init__(self, suggested: dict[str, Any], source: Source) -> None:
        self.url = "" if suggested.get("url") == source.url.rstrip("/") else suggested.get("url", "")
        self.sign_in = {name: value for name, value in suggested.items() if name != "url"}
        if source.auth == Auth.USER_KEY and self.sign_in.get("auth") == Auth.KEY:
            self.sign_in["auth"] = Auth.USER_KEY.value  # A document doesn't know whose key it is.
        is_the_same = all(getattr(source, name) == value for name, value in self.sign_in.items())
        if is_the_same or self.sign_in.get("auth") == Auth.NONE:
            self.sign_in = {}

    def url_values(self) -> str:
        return json.dumps({"url": self.url})

    def sign_in_values(self) -> str:
        return json.dumps(self.sign_in)

    def sign_in_words(self) -> str:
        name, prefix = self.sign_in.get("key_name"), self.sign_in.get("key_prefix")
        ways: dict[Any, str] = {
            KeyPlace.HEADER: f"a key, in the header {name}" + (f" after “{prefix}”" if prefix else ""),
            KeyPlace.QUERY: f"a key, in the query parameter {name}",
            KeyPlace.BASIC: "a key, as HTTP Basic",
        }
        return ways.get(self.sign_in.get("key_place")) or f"“{Auth(self.sign_in['auth']).label}”"
