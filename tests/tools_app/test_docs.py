"""The manual's examples, run as they are printed."""

import json
import re

import httpx2
import pytest
import yaml

from tests.support.docs import blocks
from tests.support.environment import CHECKOUT
from tools_app import testing
from tools_app.signals import call_finished

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


@pytest.fixture
def run(register, support):
    def run(page):
        exec("\n".join(blocks(page, "python")), names := {"__name__": __name__})
        return names

    return run


def test_the_readmes_tool(run):
    assert testing.submit(run("README.md")["count_words"], {"text": "two words"}).result == "2"


def test_the_tools_page(run):
    call = testing.submit(run("docs/reference/tools.md")["update_ticket"], {"number": 7})

    assert testing.approve(call).result == "Changed number."


def test_the_oauth_page(run, monkeypatch):
    def service(url, headers):
        items = [{"summary": "Work", "title": "Bug"}] if headers == {"Authorization": "Bearer a-token"} else []
        return httpx2.Response(200, json={"items": items}, request=httpx2.Request("GET", url))

    monkeypatch.setattr(httpx2, "get", service)
    tools = run("docs/guides/oauth.md")

    assert testing.submit(tools["list_calendars"], oauth="a-token").result == '["Work"]'
    assert (
        testing.submit(tools["my_issues"]).action["key"]
        == json.loads(blocks("docs/reference/rest.md", "json")[0])["key"]
    )
    assert testing.submit(tools["my_issues"], user_key="a-token", conversation="c").result == '["Bug"]'


def test_the_calls_page(run, register, capsys):
    report = run("docs/reference/calls.md")["report"]

    testing.submit(register(lambda: None, id="work"))

    call_finished.disconnect(report)
    assert capsys.readouterr().out == "work succeeded\n"


def test_the_manifests_page(deploy):
    demo = deploy(env={"EXULU_DEMO": "true", "CATALOG_KEY": "a-key", "MODEL_KEY": "a-key"})

    for example in blocks("docs/reference/manifest.md", "yaml"):
        demo.apply(example)

    tools = yaml.safe_load(demo.manage("export").stdout)["agents"]["support"]["tools"]
    assert (tools["refund_order"]["reviewer_group"], tools["add_numbers"]["fixed"]) == ("finance", {"b": 10})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
