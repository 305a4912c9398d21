"""The manual's table of settings, held against what the settings module reads."""

import os
import re
import runpy
from dataclasses import fields

import pytest

import exulu_platform.settings
from exulu_platform.settings import environment
from tests.support.docs import table
from tools_app.definition.config import ExuluConfig

OF_THE_APP = {f"EXULU_{each.name.upper()}": each.default for each in fields(ExuluConfig)}
NOT_FOR_OPERATORS = {"EXULU_SERVED_HOST", "EXULU_SERVED_URL", "PGHOST"}  # `serve` sets the first two for its children.
READ_BY_UVICORN = {"FORWARDED_ALLOW_IPS"}
# The table gives these defaults in words, because they depend on something else.
COMPUTED = {
    *("SECRET_KEY", "EXULU_ENCRYPTION_KEYS", "EXULU_PUBLIC_URL", "EXULU_FILES_URL", "EXULU_OIDC_SCOPES"),
    *("EMAIL_USE_TLS", "EMAIL_USE_SSL", "DEFAULT_FROM_EMAIL"),
}


@pytest.fixture
def printed():
    rows = table("docs/reference/settings.md")
    return {name: default for names, default, _ in rows for name in re.findall(r"`(\w+)`", names)}


@pytest.fixture
def in_the_code(monkeypatch, tmp_path):
    """Each setting's parser and default, noted while the settings load on PostgreSQL with nothing else set."""
    noted = {"EXULU_TRACING": (environment.boolean, None), "EXULU_REDIS_URL": (str, None)}  # Django settings only.
    read, text, present = environment.read, environment.text, environment.present

    def noting_read(name, parse, default):
        noted[name] = (parse, default)
        return read(name, parse, default)

    def noting_text(name, default=""):
        noted.setdefault(name, (str, default))
        return text(name, default)

    def noting_present(**parsers):
        noted.update({name: (parse, None) for name, parse in parsers.items()})
        return present(**parsers)

    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setattr(os, "environ", {"DATABASE_URL": "postgresql:///exulu"})
        patch.setattr(environment, "read", noting_read)
        patch.setattr(environment, "text", noting_text)
        patch.setattr(environment, "present", noting_present)
        runpy.run_path(exulu_platform.settings.__file__)
    return {name: noted[name] for name in noted.keys() - NOT_FOR_OPERATORS}


def test_the_manual_lists_every_setting_and_no_other(printed, in_the_code):
    assert printed.keys() == in_the_code.keys() | OF_THE_APP.keys() | READ_BY_UVICORN


def test_the_manual_gives_each_default(printed, in_the_code):
    for name in in_the_code.keys() - COMPUTED:
        parse, default = in_the_code[name]
        default = OF_THE_APP.get(name, default)
        if printed[name] == "none":
            assert default in (None, "", (), []), name
        else:
            assert parse(printed[name].strip("`")) == default, name
