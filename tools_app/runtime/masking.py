"""Keeps secret values out of what a tool gives back and what it logs."""

import base64
import contextlib
import functools
import html
import itertools
import json
import logging
import re
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

logger = logging.getLogger(__name__)

STARS = "***"
REMEMBERED = 10_000  # How many secrets stay masked in the log after their calls have ended.
REMEMBERED_INPUTS = 200  # Secret inputs are counted apart. A caller could otherwise push all the others out.
CACHED_CHARS = 1024
KEY_CHARS = 4
LONGEST_SPELLING = 20  # Of one character, when each of its four bytes is percent-encoded twice.
SHORTEST = 4  # A shorter value would be found everywhere, and the stars would give it away.

# While a tool runs whose results are shaped, this takes the same things out of a message.
shape_message: ContextVar[Callable[[str], str] | None] = ContextVar("exulu_shape_message", default=None)


class Mask:
    """Replaces each secret, in any of the spellings in which code prints and sends one."""

    def __init__(self, secrets: Iterable[str] = (), *, sent: Iterable[str] = ()) -> None:
        """`sent` are further secrets, which a caller has chosen."""
        self.sent = _maskable(sent)
        self.secrets = _maskable(secrets) | self.sent

    def __or__(self, other: "Mask") -> "Mask":
        return Mask(self.secrets | other.secrets, sent=self.sent | other.sent)

    def __call__(self, text: str) -> str:
        return self._replaced(text, STARS)

    def in_bytes(self, chunks: Iterable[bytes], *, is_text: bool) -> Iterator[bytes]:
        """Mask a file's content. Unless it is text it keeps its length, since its format may count bytes."""

        def stars(found: re.Match[str]) -> str:
            if is_text and "\0" not in found[0]:
                return STARS
            return re.sub("[^\0]", "*", found[0])  # In UTF-16, a star's second byte is zero.

        # Latin-1 has one character for each byte, so any content passes through it unchanged.
        encoded = [secret.encode(codec, "replace") for secret in self.secrets for codec in ("utf-8", "utf-16-le")]
        mask = self | Mask(each.decode("latin-1").removesuffix("\0") for each in encoded)
        longest = LONGEST_SPELLING * max(map(len, mask.secrets), default=1)
        held = ""
        for chunk in chunks:
            held = mask._replaced(held + chunk.decode("latin-1"), stars)
            yield held[:-longest].encode("latin-1")  # A secret may go on in the next chunk.
            held = held[-longest:]
        yield held.encode("latin-1")

    def _replaced(self, text: str, stars: str | Callable[[re.Match[str]], str]) -> str:
        # Longest first, so that a secret which contains another is hidden whole.
        for secret in sorted(self.secrets, key=len, reverse=True):
            if len(secret) > len(text):
                continue
            for form, clue in _forms(secret):
                if clue in text:
                    text = _pattern(form).sub(stars, text)
        return text


def _maskable(secrets: Iterable[str]) -> frozenset[str]:
    return frozenset(secret.strip() for secret in secrets if len(secret.strip()) >= SHORTEST)


def _forms(secret: str) -> list[tuple[str, str]]:
    if len(secret) <= CACHED_CHARS:
        return _encoded(secret)
    return _encoded.__wrapped__(secret)


@functools.lru_cache(maxsize=1024)
def _encoded(secret: str) -> list[tuple[str, str]]:
    """The secret and its base64 forms, each with its longest run of characters that no escaping changes."""
    data = secret.encode(errors="replace")
    forms = [secret]
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        forms.append(encode(data).decode().rstrip("="))
        # Inside a longer text, such as "user:secret" in a Basic header, it may start at any of three offsets.
        for offset, skipped in enumerate((0, 2, 3)):
            inner = encode(bytes(offset) + data).decode()[skipped : (offset + len(data)) * 4 // 3]
            if len(inner) >= 2 * SHORTEST:
                forms.append(inner)
    return [(form, max(re.split("[^A-Za-z0-9]", form), key=len)) for form in dict.fromkeys(forms)]


@functools.lru_cache(maxsize=256)
def _pattern(form: str) -> re.Pattern[str]:
    """All of a form's backslashes are spelled alike. Trying every mixture of their spellings would never end."""
    parts = ["".join(map(_any_spelling, part)) for part in form.split("\\")]
    return re.compile("|".join(dict.fromkeys(backslash.join(parts) for backslash in _spellings("\\"))))


def _any_spelling(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    return f"(?:{'|'.join(_spellings(character))})"


@functools.lru_cache(maxsize=4096)
def _spellings(character: str) -> list[str]:
    """Patterns for one character: bare, percent-encoded, or escaped for JSON, Python or HTML, once or twice."""
    data = character.encode(errors="replace")
    percent = "".join(f"%{byte:02X}" for byte in data)
    once = {
        *(character, f"\\{character}", character.replace(" ", "+")),
        *(percent, percent.lower(), percent.replace("%", "%25")),
        *(json.dumps(character)[1:-1], f"\\u{ord(character):04x}", f"\\u{ord(character):04X}"),
        *(ascii(character)[1:-1], repr(data)[2:-1]),
        *(html.escape(character), f"&#{ord(character)};"),
    }
    twice = {json.dumps(spelling, ensure_ascii=False)[1:-1] for spelling in once}
    return [re.escape(spelling) for spelling in sorted(once | twice, key=len, reverse=True)]


class _Known:
    """The secrets that this process has used. A task or thread can outlive its call, so they stay known afterwards.

    Every log line is searched for all of them. To keep that quick, they are indexed by a few characters of each form.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.in_use: Counter[str] = Counter()
        self.recent: dict[str, None] = {}  # The oldest comes first.
        self.sent: dict[str, None] = {}  # These are those of `recent` that came as inputs.
        self.by_key: dict[str, frozenset[str]] = {}

    def add(self, mask: Mask) -> None:
        with self.lock:
            self.in_use.update(mask.secrets)
            for secret in mask.secrets:
                if secret in self.sent or (secret in mask.sent and secret not in self.recent):
                    self.sent[secret] = self.sent.pop(secret, None)
                if self.recent.pop(secret, True):  # It is new.
                    for key in _keys(secret):
                        self.by_key[key] = self.by_key.get(key, frozenset()) | {secret}
                self.recent[secret] = None
            self._trim()

    def release(self, secrets: frozenset[str]) -> None:
        with self.lock:
            self.in_use -= Counter(secrets)
            self._trim()

    def _trim(self) -> None:
        self._forget_oldest(self.sent, len(self.sent) - REMEMBERED_INPUTS)
        others = (secret for secret in self.recent if secret not in self.sent)
        self._forget_oldest(others, len(self.recent) - len(self.sent) - REMEMBERED)

    def _forget_oldest(self, secrets: Iterable[str], count: int) -> None:
        unused = (secret for secret in secrets if secret not in self.in_use)
        for secret in list(itertools.islice(unused, max(0, count))):
            self._forget(secret)

    def _forget(self, secret: str) -> None:
        del self.recent[secret]
        self.sent.pop(secret, None)
        for key in _keys(secret):
            others = self.by_key[key] - {secret}
            if others:
                self.by_key[key] = others
            else:
                del self.by_key[key]


def _keys(secret: str) -> set[str]:
    """Text that holds the secret, in any spelling, holds one of these. The empty key is for forms that have none."""
    keys = set()
    for _, clue in _forms(secret):
        if len(clue) >= KEY_CHARS:
            keys.add(clue[-KEY_CHARS:])
        else:
            keys.add("")
    return keys


_known = _Known()


@contextlib.contextmanager
def hidden_from_logs(mask: Mask) -> Iterator[None]:
    """Mask these secrets in every log line of this process: during the block, and for long afterwards."""
    if not mask.secrets:
        yield
        return
    _known.add(mask)
    try:
        yield
    finally:
        _known.release(mask.secrets)


def for_logs(text: str) -> str:
    """The text without any secret that this process has used, and shaped as the running tool's results are."""
    return shaped(without_known_secrets(text))


def shaped(message: str) -> str:
    shape = shape_message.get()
    if shape:
        return shape(message)
    return message


def without_known_secrets(text: str) -> str:
    index = _known.by_key
    if not index:
        return text
    keys = {"", *(text[start : start + KEY_CHARS] for start in range(len(text) - KEY_CHARS + 1))}
    return Mask(secret for key in keys for secret in index.get(key, ()))(text)


@functools.cache
def mask_logs() -> None:
    """Mask what goes through `logging`, and the tracebacks that Python prints when nobody catches an error."""
    make_record = logging.getLogRecordFactory()

    def make_masked_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if _known.recent or shape_message.get():
            _mask_record(record)
        return record

    logging.setLogRecordFactory(make_masked_record)
    threading.excepthook = _masked_hook(threading.excepthook)
    sys.unraisablehook = _masked_hook(sys.unraisablehook)


def _masked_hook(hook: Callable[[Any], object]) -> Callable[[Any], None]:
    def masked_hook(failure: Any) -> None:
        text = ""
        if _known.recent:
            text = "".join(traceback.format_exception(failure.exc_value))
        masked = for_logs(text)
        if masked == text:
            hook(failure)
        else:
            logger.error("Nothing caught this error:\n%s", masked)

    return masked_hook


class _MaskedFields(dict[str, Any]):
    """A record's attributes. `logging` sets those of `extra=` by key, after the record has been made."""

    def __setitem__(self, name: str, value: Any) -> None:
        text = str(value)
        masked = for_logs(text)
        if masked != text:
            value = masked
        super().__setitem__(name, value)


def _mask_record(record: logging.LogRecord) -> None:
    record.__dict__ = _MaskedFields(record.__dict__)
    try:
        message = record.getMessage()
    except Exception:  # The handler would report the bad format string, and print the arguments unmasked.
        message = f"{record.msg} {record.args}"
    masked = for_logs(message)
    if masked != message:
        record.msg, record.args = masked, ()
    if record.exc_info and record.exc_info[1]:
        text = "".join(traceback.format_exception(record.exc_info[1]))
        masked = for_logs(text)
        if masked != text:
            record.exc_info, record.exc_text = None, masked
