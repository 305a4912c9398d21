"""The files of a call: those that it takes, those that it gives, and who may open them."""

import hashlib
import re
import weakref
from collections.abc import Callable, Collection, Iterator
from typing import Any

from django.urls import reverse

from tools_app.agents.shaping import redacting
from tools_app.calls import timing
from tools_app.calls.checking import stand_ins
from tools_app.definition import config, file_names, plain_json
from tools_app.definition.errors import InvalidInputs, NotFound, TooLarge
from tools_app.definition.file import CHUNK_BYTES, File, Spool
from tools_app.definition.plain_json import Path
from tools_app.definition.tool import ExuluTool
from tools_app.files import allowance, inline, store
from tools_app.models import ApplicationUser, Call, FileUse, StoredFile
from tools_app.models.fields import User
from tools_app.runtime import database
from tools_app.runtime.masking import STARS, Mask

MAX_FILES = 1000  # This holds for a call's inputs, and again for what it gives.
MAX_INLINE_FILES = 20
PREVIEW_BYTES = 10 * 2**20

Shape = Callable[[File], File]  # Gives a changed copy, or the file itself.

_ID_OR_URL = re.compile(r"\s*(?:\S{0,2000}/files/)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\s*", re.IGNORECASE)


def with_ids(sent: dict[str, Any], tool: ExuluTool, owner: User | None) -> dict[str, Any]:
    """The inputs with an id at the place of each file. A `data:` URL is stored first. Raises `Refusal`."""
    stored: dict[str, str] = {}

    def as_id(text: str, path: Path) -> str:
        if not inline.is_data_url(text):
            return id_in(text) or text
        if text not in stored:
            if len(stored) >= MAX_INLINE_FILES:
                raise _invalid(path, f"A call may hold {MAX_INLINE_FILES} data: URLs. Upload the files, and give ids.")
            try:
                stored[text] = str(store.save_once(inline.from_data_url(text), owner).pk)
            except ValueError as error:
                raise _invalid(path, str(error)) from None
        return stored[text]

    return tool._parser.with_files_changed(sent, as_id)


def id_in(text: str) -> str | None:
    """A file's id, whether the text is that or the file's URL."""
    found = _ID_OR_URL.fullmatch(text)
    return found[1].lower() if found else None


def taken(sent: dict[str, Any], tool: ExuluTool, owner: User | None) -> dict[str, File]:
    """The owner's files that the inputs name, by id. Validation refuses any other id."""
    if not tool._parser.takes_files:
        return {}
    ids: set[str] = set()

    def note(text: str, path: Path) -> str:
        ids.add(text)
        if len(ids) > MAX_FILES:
            raise _invalid(path, f"A call may take {MAX_FILES:,} files at most.")
        return text

    tool._parser.with_files_changed(sent, note)
    return {key: store.as_file(row.described) for key, row in store.own(ids, owner).items()}


def _invalid(path: Path, message: str) -> InvalidInputs:
    return InvalidInputs([plain_json.error_at(path, message)])


def link(call: Call, ids: Any, *, is_input: bool) -> None:
    uses = [FileUse(call_id=call.pk, file_id=key, is_input=is_input) for key in ids]
    FileUse.objects.bulk_create(uses, ignore_conflicts=True)


def masked(file: File, mask: Mask) -> File:
    """A copy with stars in place of the secrets, or the file itself if it holds none."""
    if not mask.secrets or file.size > config.current().max_file_bytes:  # One that is too large will be refused.
        return file
    original, spool = hashlib.sha256(), Spool()

    def chunks() -> Iterator[bytes]:
        with file.open() as content:
            for chunk in iter(lambda: content.read(CHUNK_BYTES), b""):
                original.update(chunk)
                yield chunk

    for chunk in mask.in_bytes(chunks(), is_text=file_names.is_text(file.media_type)):
        spool.write(chunk)
    if spool.digest.digest() == original.digest():
        return file
    return File(spool, file.name, file.media_type)


def as_it_is(file: File) -> File:
    return file


def marks_in(file: File, received: Collection[str]) -> set[str]:
    """The marks of masking and redaction that the file holds, among the stand-ins that a call has received."""
    return {mark for mark in stand_ins.MARKS if mark in received and _holds(file, mark.encode())}


def _holds(file: File, mark: bytes) -> bool:
    with file.open() as content:
        held = b""
        for chunk in iter(lambda: content.read(CHUNK_BYTES), b""):
            held = held[-len(mark) :] + chunk
            if mark in held:
                return True
    return False


class Given:
    """Stores the files that one call gives, each once, however often its function is replayed or tried again.

    It never changes a `File`, because a module may keep one and give it to many users. It holds none either, so that a
    tool that yields many has only a few temporary copies at a time.
    """

    def __init__(self, call: Call, received: Collection[str]) -> None:
        """`received` are the stand-ins for secrets that the call has got from nested calls so far."""
        self._received = received
        self.stand_ins: set[str] = set()  # The ids of the files that are masked or shaped, and the marks in them.
        self._call = call
        self._rows: dict[object, StoredFile] = {}
        self._row_of: weakref.WeakKeyDictionary[File, StoredFile] = weakref.WeakKeyDictionary()
        self._may_be_rolled_back = False

    def keep(self, file: File, mask: Mask, shape: Shape, as_before: Callable[[], list[str]]) -> dict[str, Any]:
        """Store the file, and return what the record says about it. Raises `Refusal`.

        If a replay repeats a yield, `as_before` gives the ids of the files that are on record for that yield.
        """
        if file not in self._row_of:
            if len(self._rows) >= MAX_FILES:
                raise TooLarge(f"A call may give {MAX_FILES:,} files at most.")
            self._may_be_rolled_back |= database.in_transaction()
            seconds = timing.RECORDING_SECONDS
            with database.platform_connection():
                row = database.persistently(lambda: self._row_for(file, mask, shape, as_before), seconds=seconds)
                database.persistently(lambda: link(self._call, [row.pk], is_input=False), seconds=seconds)
            self._rows[row.pk] = self._row_of[file] = row
        return self._row_of[file].described

    def _row_for(self, file: File, mask: Mask, shape: Shape, as_before: Callable[[], list[str]]) -> StoredFile:
        owner = self._call.user
        if file.id:
            own = store.own([file.id], owner).get(file.id)
            if own and shape(file) is file:
                return own
            file = File(file)  # It is somebody else's or must be shaped, so the user gets a copy.

        starred = masked(file, mask)
        safe = shape(starred)
        name = mask(safe.name)
        row = self._from_an_earlier_attempt(safe, name, as_before) or store.save(safe, owner, name=name)
        marks = marks_in(file, self._received)
        if starred is not file:
            marks.add(STARS)
        if safe.sha256 != starred.sha256:
            marks.add(redacting.MARK)
        if marks:
            self.stand_ins |= {str(row.pk), *marks}
        return row

    def _from_an_earlier_attempt(self, file: File, name: str, as_before: Callable[[], list[str]]) -> StoredFile | None:
        """The same file, or the one that this yield gave before. That may differ, say by a date inside it."""
        if self._call.attempt == 1:
            return None
        given = StoredFile.objects.whole().filter(uses__call=self._call.pk, uses__is_input=False)
        given = given.filter(media_type=file.media_type).exclude(pk__in=list(self._rows)).order_by("created_at")
        return given.filter(pk__in=as_before()).first() or given.filter(sha256=file.sha256, name=name).first()

    def settle(self) -> None:
        """If the tool yielded files inside a transaction that it then rolled back, write their rows again."""
        if self._may_be_rolled_back:
            StoredFile.objects.bulk_create(self._rows.values(), ignore_conflicts=True)
            link(self._call, self._rows, is_input=False)
            if self._call.user_id:
                allowance.recount(self._call.user_id)

    @property
    def described(self) -> list[dict[str, Any]]:
        return [row.described for row in self._rows.values()]


def _own_url(file_id: object) -> str:
    return reverse("tools_app:file", args=[file_id])


def for_pages(call: Call, url_of: Callable[[object], str] = _own_url, *, is_input: bool) -> list[dict[str, Any]]:
    """What `tools_app/files.html` shows of the files that the call took, or gave. A deleted one has no `url`."""
    uses = call.file_uses.filter(is_input=is_input, file__is_whole=True).select_related("file").order_by("pk")
    stored = {str(use.file_id): use.file.described for use in uses}
    listed = dict(stored)
    if not is_input:
        listed.update({each["id"]: each for each in call.files or ()})

    shown = []
    for key, described in listed.items():
        entry = {**described, "is_input": is_input}
        if key in stored:
            entry.update(url=url_of(key), is_picture=_has_preview(described))
        shown.append(entry)
    return shown


def _has_preview(described: dict[str, Any]) -> bool:
    return described["media_type"] in file_names.PICTURES and described["size"] <= PREVIEW_BYTES


def readable(file_id: object, user: User) -> StoredFile:
    """The file, for its owner, or for a reviewer of a call that takes it. Raises `NotFound`."""
    row = StoredFile.objects.whole().filter(pk=str(file_id)).first()
    if row and ApplicationUser.only_agent_of(user):
        row = StoredFile.objects.of(user).filter(pk=row.pk).first()
    if row and (
        row.owner_id == user.pk
        or Call.objects.reviewed_by(user).filter(pk__in=row.uses.filter(is_input=True).values("call")).exists()
    ):
        return row
    raise NotFound("There is no such file of yours.")
