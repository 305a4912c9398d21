"""The tarball that `npm pack` makes, installed in a fresh folder with neither `ai` nor React."""

import json
import shutil
from pathlib import Path

import pytest

from tests.client_js.conftest import QUIETLY
from tools_app.models import Call

TYPED = """
import { type Call, Exulu } from "exulu-client";
const call: Call = await new Exulu({ url: "", token: "" }).execute("support", "pay");
// @ts-expect-error A call has no such field.
call.nothing;
"""


@pytest.fixture(scope="module")
def project(npm, built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text("{}")
    # Its `prepack` would build again, while other tests read the files.
    npm("pack", "--ignore-scripts", "--pack-destination", folder, cwd=built)
    npm("install", *folder.glob("*.tgz"), *QUIETLY, cwd=folder)
    shutil.copy(Path(__file__).with_name("client_cases.mjs"), folder)
    return folder


@pytest.fixture
def paid(offer):
    orders = []

    @offer(needs_approval=True)
    def pay(order: int):
        orders.append(order)
        return f"Paid {order}."

    return orders


@pytest.fixture
def run(any_database, npm, project, served, shop, paid):
    secret = json.dumps({"clientId": shop.client_id, "clientSecret": "s" * 128})
    return lambda case: npm.run(npm.node, "client_cases.mjs", case, served, secret, cwd=project)


def test_it_brings_one_dependency_and_its_types(npm, project):
    (project / "typed.mts").write_text(TYPED)

    npm.tool("tsc", "--strict", "--noEmit", "--module", "nodenext", "--skipDefaultLibCheck", "typed.mts", cwd=project)

    assert {each.name for each in project.glob("node_modules/[!.]*")} == {"exulu-client", "eventsource-parser"}


def test_a_call_runs_once_though_replies_are_lost(run, paid):
    run("calls")

    assert (paid, Call.objects.count()) == ([2**60], 3)


def test_files_go_up_and_down_and_an_upload_is_never_repeated(run):
    run("files")


def test_a_users_token_is_renewed_when_it_is_rejected(run):
    run("tokens")


@pytest.mark.parametrize("case", ["conversations", "deleted"])
def test_a_message_makes_one_turn_though_its_reply_is_lost(run, support, model, case):
    support.model_provider, support.model_name, support.model_base_url = "openai-compatible", "scripted", model.url
    support.save()

    run(case)

    assert len(model.requests) == 1


def test_mistakes_get_a_clear_error_and_make_no_call(run):
    run("mistakes")

    assert not Call.objects.exists()
