"""The table of keys in docs/reference/manifest.md says what the code accepts."""

import re

import pytest
import yaml

from tests.support.environment import CHECKOUT
from tools_app.models.source import Auth
from tools_app.setup import manifest
from tools_app.setup.manifest.parts import SECTIONS
from tools_app.setup.manifest.reading import Entry

UNKNOWN = "no_such_key"


def documented():
    page = (CHECKOUT / "docs/reference/manifest.md").read_text()
    places, place = {}, None
    for under, keys in re.findall(r"^\| (?:`(.+?)` )?\| (`.+?`) \|", page, re.MULTILINE):
        place = under or place
        places.setdefault(place, []).extend(re.findall(r"`(\w+)`", keys))
    return places


def with_an_unknown_key(place, **beside):
    document = {**beside, UNKNOWN: 1}
    for name in reversed(place.replace("*", "work").split(".")):
        document = {name: document}
    for rule in document.get("rules", {}).values():
        rule.update(tools=["work"], then="deny")
    return yaml.safe_dump(document)


def test_the_table_has_every_section():
    assert {place.partition(".")[0] for place in documented()} == set(SECTIONS)


@pytest.mark.parametrize(("place", "keys"), documented().items(), ids=documented())
def test_the_table_has_the_keys_that_are_accepted(place, keys, db, register, monkeypatch):
    register(lambda: None, id="work")
    accepted, fields = set(), Entry.fields

    def note_the_known_keys(entry, known=None, **options):
        if known and len(entry.path) == len(place.split(".")):
            accepted.update(known)
        return fields(entry, known, **options)

    monkeypatch.setattr(Entry, "fields", note_the_known_keys)
    variants = [{}]
    if place.endswith(".auth"):
        variants = [{"type": each} for each in Auth.values]

    for beside in variants:
        with pytest.raises(manifest.ManifestError, match=f"unknown key '{UNKNOWN}'"):
            manifest.apply(with_an_unknown_key(place, **beside))

    assert sorted(keys) == sorted(accepted)
