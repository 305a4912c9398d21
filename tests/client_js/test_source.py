"""Lint, types, and whether the generated types still match the API."""

import json
import os
import tomllib

from tests.client_js.conftest import PACKAGE
from tests.support.environment import CHECKOUT

EXAMPLE = CHECKOUT / "examples" / "chat"
REGENERATE = "UPDATE_TYPES=true .venv/bin/pytest tests/client_js -k generated_types"


def test_the_generated_types_match_the_openapi_document(npm, client, tmp_path):
    document, types = tmp_path / "openapi.json", PACKAGE / "src" / "openapi.ts"
    document.write_bytes(client.get("/api/v1/openapi.json").content)

    generated = npm.tool("openapi-typescript", document, "--default-non-nullable=false")

    if os.environ.get("UPDATE_TYPES"):
        types.write_text(generated)
    is_current = types.read_text() == generated
    assert is_current, f"The API has changed. Run: {REGENERATE}"


def test_the_package_and_the_example_pass_lint_and_the_type_checker(npm, built):
    npm.tool("biome", "ci", "--error-on-warnings", "--colors=off")
    npm.tool("tsc", "--project", EXAMPLE)


def test_the_examples_glue_is_one_file_of_under_twenty_lines():
    assert len((EXAMPLE / "src" / "glue.ts").read_text().splitlines()) < 20
    assert [file.name for file in EXAMPLE.glob("src/*.ts")] == ["glue.ts"]
    markup = "".join(file.read_text() for file in EXAMPLE.glob("src/*.tsx"))
    assert [word for word in ("fetch(", "Exulu", "useConversation", "useChat", "/api/") if word in markup] == []


def test_the_package_has_the_platforms_version():
    platform = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert json.loads((PACKAGE / "package.json").read_text())["version"] == platform["version"]


def test_the_lock_file_names_no_registry():
    packages = json.loads((CHECKOUT / "package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "://" in package.get("resolved", "")] == []
