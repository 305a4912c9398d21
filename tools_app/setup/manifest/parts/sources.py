"""The `sources` of a manifest. `importing.py` gives a new one its tools."""

from pathlib import Path
from typing import Any

from tools_app.definition.providers import PRESETS
from tools_app.models import Source, UserValue
from tools_app.models.source import FROM_USER, VARIABLE, Auth, KeyPlace, SourceKind
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.parts import importing, variables
from tools_app.setup.manifest.reading import Entry
from tools_app.setup.sources import documents

_KEYS = ("kind", "url", "server", "document", "shared", "timeout", "allowed_origins", "auth", "headers")
_SENDING = ("header", "prefix", "query", "basic")
_CLIENT = ("preset", "token_url", "client_id", "client_secret", "scopes")
_AUTH_KEYS: dict[str, tuple[str, ...]] = {
    Auth.NONE: (),
    Auth.KEY: ("variable", *_SENDING),
    Auth.USER_KEY: ("variable", *_SENDING, "label", "help_url"),
    Auth.OAUTH: (*_CLIENT, "authorization_url"),
    Auth.CLIENT_CREDENTIALS: _CLIENT,
}
# The fields that a key under `auth` sets as it stands.
_TEXTS = {"label": "key_label", "help_url": "key_help_url"} | {
    name: name for name in ("authorization_url", "token_url", "client_id")
}
_VARIABLES = {"variable": "key", "client_secret": "client_secret"}
_OF_AUTH = ("key_place", "key_name", "key_prefix", "preset", "scopes", *_TEXTS.values(), *_VARIABLES.values())
_IN_THE_FILE = {field: f"auth.{name}" for name, field in (_TEXTS | _VARIABLES).items()}


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        source = applier.writer.find(Source, pk=name)
        _source(applier, source, entry)
        look = applier.first_looks.get(name)
        if look:
            importing.accept_first(applier, source, look)


def _source(applier: Applier, source: Source, entry: Entry) -> None:
    was_stored = not source._state.adding
    path = _read_into(source, entry, applier.folder)
    content = source.new_document
    is_new_content = content is not None and content != documents.content_of(source)
    if not is_new_content and documents.is_stored(source):
        source.new_document = None
    with applier.at(entry, _IN_THE_FILE):
        applier.writer.save(source)
    source.new_document = None
    if source.kind == SourceKind.OPENAPI and source.has_credential and not source.url:
        raise entry.error(
            "give the API's address as `url`. Otherwise the document would say where the credential goes."
        )
    if content is not None and path and documents.path_of(source) != path.resolve():
        applier.writer.before_writing()
        documents.store(source, content, path)
    if is_new_content and was_stored:
        applier.changes.append(
            f"~ sources.{source}.document: new content, which `exulu sync {source}` shows and accepts"
        )


def _read_into(source: Source, entry: Entry, folder: Path | None) -> Path | None:
    """Raises `ManifestError`. An `auth` that is given replaces the whole of the earlier one.

    If the document is a file in `folder`, that becomes the source's `new_document`, and its path is returned.
    """
    given = entry.fields(_KEYS)
    if "kind" in given:
        source.kind = given["kind"].choice(SourceKind.values)
    elif "document" in given:
        source.kind = SourceKind.OPENAPI
    if any(name in given and not given[name].is_null for name in ("url", "server")):
        source.url = source.server = ""
        for name in given.keys() & {"url", "server"}:
            setattr(source, name, given[name].address())
    path = None
    if "document" in given:
        path = _document(source, given["document"], folder)
    if "shared" in given:
        source.shared = given["shared"].boolean()
    elif source.server:
        source.shared = False
    if "timeout" in given:
        source.timeout = given["timeout"].number()
        if not isinstance(source.timeout, int):
            raise given["timeout"].error("expected a whole number of seconds.")
    if "allowed_origins" in given:
        source.allowed_origins = "\n".join(given["allowed_origins"].addresses())
    if "auth" in given:
        _auth(source, given["auth"])
    if "headers" in given:
        source.headers = {name: _header(each) for name, each in given["headers"].fields().items()}
    return path


def _header(entry: Entry) -> Any:
    if entry.is_scalar or entry.names_the_environment:
        return entry.address()
    given = entry.fields((VARIABLE, FROM_USER))
    if len(given) != 1:
        raise entry.error("expected text, {variable: NAME} or {from_user: username}.")
    if VARIABLE in given:
        return {VARIABLE: variables.named(given[VARIABLE]).pk}
    return {FROM_USER: given[FROM_USER].choice(UserValue.values)}


def _document(source: Source, entry: Entry, folder: Path | None) -> Path | None:
    source.document = entry.address()
    if source.fetches_its_document or not source.document:
        return None
    if folder is None:
        if documents.is_stored(source):
            return None
        raise entry.error("no file is read here. Give the document's URL, or first make the source in the admin.")
    try:
        path = folder / Path(source.document).expanduser()
        source.new_document = documents.read(path)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and documents.is_stored(source):
            return None  # An export names an uploaded document too.
        advice = "An export doesn't hold the document, so put it there or give its URL."
        raise entry.error(f"can't read {folder / source.document}: {error.strerror}. {advice}") from None
    return path


def _auth(source: Source, entry: Entry) -> None:
    for name in _OF_AUTH:
        setattr(source, name, Source._meta.get_field(name).get_default())  # type: ignore[union-attr]
    kind: Entry | None = entry
    if not entry.is_scalar:
        kind = entry.fields().get("type")
    if kind is None:
        raise entry.error(f"give a `type`, one of {', '.join(Auth.values)}.")
    source.auth = kind.choice(Auth.values) or Auth.NONE
    if source.auth not in Auth.values:
        raise kind.error(f"expected one of {', '.join(Auth.values)}.")
    if entry.is_scalar:
        fields = {}
    else:
        fields = entry.fields(("type", *_AUTH_KEYS[source.auth]))
    given = {name: each for name, each in fields.items() if not each.is_null}
    for name, each in given.items():
        if name in _TEXTS:
            setattr(source, _TEXTS[name], each.address())
        elif name in _VARIABLES:
            setattr(source, _VARIABLES[name], variables.named(each))
        elif name == "preset":
            source.preset = each.choice(PRESETS)
        elif name == "scopes" and each.is_scalar:
            source.scopes = each.text()
        elif name == "scopes":
            source.scopes = " ".join(scope.text() for scope in each.items())
    _sending(source, entry, given)


def _sending(source: Source, entry: Entry, given: dict[str, Entry]) -> None:
    if "basic" in given and given["basic"].text().lower() == "false":
        del given["basic"]
    places = [each for each in KeyPlace.values if each in given]
    if len(places) > 1 or ("prefix" in given and places not in ([], [KeyPlace.HEADER])):
        raise entry.error("a key is sent in one way: as a `header` with a `prefix`, as a `query`, or as `basic`.")
    if places:
        source.key_place = places[0]
        source.key_name = given[source.key_place].text().strip()
        if source.key_place == KeyPlace.BASIC and source.key_name.lower() == "true":
            source.key_name = ""
    if "prefix" in given:
        source.key_prefix = given["prefix"].text()
    elif source.key_place != KeyPlace.HEADER or source.key_name.lower() != "authorization":
        source.key_prefix = ""  # A header such as X-Api-Key takes the bare key.


def prune(applier: Applier, section: Entry) -> None:
    stored = applier.writer.locked(Source.objects.all()).in_bulk()
    for name, source in applier.unlisted(section, stored).items():
        applier.notes.append(
            f"{name}: restoring a deleted source brings back its settings, but no tools or connections."
        )
        applier.delete(section, name, source)


def describe() -> dict[str, Any]:
    return {each.pk: _described(each) for each in Source.objects.select_related("key", "client_secret")}


def _described(source: Source) -> dict[str, Any]:
    described: dict[str, Any] = {"kind": str(source.kind)}
    if source.server:
        described["server"] = source.server
    else:
        described["url"] = source.url or None
    if source.kind == SourceKind.MCP and not source.server:
        described["shared"] = source.shared
    if source.document:
        described["document"] = source.document
    described["auth"] = _described_auth(source)
    if not source.server:
        described["headers"] = source.described_headers()
    described["timeout"] = source.timeout
    described["allowed_origins"] = source.allowed_origins.split()
    return described


def _described_auth(source: Source) -> dict[str, Any]:
    values: dict[str, Any] = {name: getattr(source, field) for name, field in _TEXTS.items()}
    for name, field in _VARIABLES.items():
        variable = getattr(source, field)
        if variable:
            values[name] = variable.name
    values |= {"preset": source.preset, "scopes": source.scopes.split(), source.key_place: source.key_name or True}
    auth = {"type": str(source.auth)} | {name: values[name] for name in _AUTH_KEYS[source.auth] if values.get(name)}
    if "header" in auth:
        auth["prefix"] = source.key_prefix
    return auth


SECTION = Section((Source,), describe, apply, prune)
