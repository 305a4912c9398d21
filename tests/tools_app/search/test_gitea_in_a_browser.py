"""From connecting a real Gitea in the admin to a chat that finds its way among all of Gitea's tools."""

import json
import re
import zipfile

import pytest
from django.contrib.auth.models import Permission
from playwright.sync_api import expect

from tests.support.gitea import Gitea
from tests.support.model import Use
from tests.tools_app.admin.test_chat_in_a_browser import call_of, expect_answer, go_on_by_itself, say
from tools_app.models import Agent, AgentTool, Call, SourceTool

pytestmark = [pytest.mark.slow, pytest.mark.database("sqlite")]

WITH_OWNER = ("git_issueCreateIssue", "git_issueCreateIssueAttachment", "git_repoGetArchive")


@pytest.fixture
def gitea():
    with Gitea() as gitea:
        yield gitea


def log_in(page, site, client, user):
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    page.context.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"].value, "url": site}])


def connect_and_switch_all_on(page, site, gitea):
    page.goto(f"{site}/admin/tools_app/source/add/")
    page.get_by_label("Name:", exact=True).fill("git")
    page.get_by_label("Kind:").select_option("openapi")
    page.locator("#id_document").fill(f"{gitea.url}/swagger.v1.json")
    page.get_by_label("Address:").fill(f"{gitea.url}/api/v1")
    page.get_by_label("Sign-in:").select_option("user_key")
    page.get_by_role("button", name="Save and read its tools").click()
    page.get_by_role("button", name="Accept all").click()
    expect(page.get_by_text(re.compile(r"Accepted: \d+ new"))).to_be_visible()

    page.goto(f"{site}/admin/tools_app/agent/support/change/#tools=git")
    page.get_by_role("button", name=re.compile(r"Switch all \d+ on")).click()
    expect(page.get_by_text(re.compile(r"Switched \d+ tools on"))).to_be_visible()
    for tool_id in reversed(WITH_OWNER):  # In this order, no search shows the row that the next one looks for.
        page.get_by_label("Search tools").fill(tool_id)
        expect(page.locator(".exulu-tool:visible")).not_to_have_count(50)
        row = page.locator(".exulu-tool", has=page.locator(f"#switch-{tool_id}"))
        row.get_by_role("button", name="Settings of").click()
        row.get_by_text("Fixed inputs").click()
        row.get_by_role("textbox", name="owner", exact=True).fill("acme")
    with page.expect_navigation():
        page.get_by_role("button", name="Save", exact=True).last.click()


def search_and_call(query, inputs):
    """Two steps of a model that knows no tool's name. It calls the search's first hit, if it is then offered that."""

    def call(request):
        best = json.loads(request["messages"][-1]["content"])["tools"][0]["name"]
        offered = {each["function"]["name"]: each["function"]["parameters"] for each in request["tools"]}
        return Use(best, inputs(request)) if "owner" not in offered[best]["properties"] else f"{best} is not the one."

    return [Use("search-tools", {"query": query}), call]


def test_gitea_is_connected_and_a_user_works_in_it_by_chat(site, page, client, admin_user, ada, support, gitea, model):
    key = gitea.add_user("ada")
    gitea.post("/admin/users/ada/orgs", username="acme")
    gitea.post("/orgs/acme/repos", name="shop", auto_init=True, readme="Default", default_branch="main")
    Agent.objects.update(model_provider="openai-compatible", model_name="scripted", model_base_url=model.url)
    page.set_default_timeout(30_000)
    page.on("dialog", lambda dialog: dialog.accept())

    def issues():
        return gitea.site.get("/repos/acme/shop/issues").json()

    log_in(page, site, client, admin_user)
    connect_and_switch_all_on(page, site, gitea)
    assert AgentTool.objects.filter(enabled=True).count() == SourceTool.objects.count() > 400
    assert {row.tool_id for row in AgentTool.objects.filter(fixed={"owner": "acme"})} == set(WITH_OWNER)

    ada.is_staff = True  # The chat panel is a page of the admin.
    ada.save()
    ada.user_permissions.add(Permission.objects.get(codename="change_agent"))
    log_in(page, site, client, ada)
    page.goto(f"{site}/admin/tools_app/agent/support/chat/")
    issue = {"repo": "shop", "body": {"title": "The kettle leaks"}}
    model.script = [*search_and_call("open a new issue", lambda request: issue), "It is reported."]
    say(page, "Report that the kettle leaks")
    approve = call_of(page, "git_issueCreateIssue").get_by_role("button", name="Approve")
    approve.wait_for()
    assert issues() == []
    approve.click()
    with page.context.expect_page() as opened:
        call_of(page, "git_issueCreateIssue").get_by_role("link", name="Enter your key").click()
    opened.value.locator("#key").fill(key)
    opened.value.get_by_role("button", name="Save the key").click()
    go_on_by_itself()
    expect_answer(page, "It is reported.")
    assert [(each["title"], each["user"]["login"]) for each in issues()] == [("The kettle leaks", "ada")]

    def attachment(request):
        file_id = re.search(
            r"id (\w[\w-]{15,})", json.dumps([it for it in request["messages"] if it["role"] == "user"])
        )[1]
        return {"repo": "shop", "index": 1, "body": {"attachment": file_id}}

    model.script = [*search_and_call("attach a file to an issue", attachment), "It is attached."]
    page.get_by_label("Attach files").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Wet"})
    say(page, "Add my notes")
    call_of(page, "git_issueCreateIssueAttachment").get_by_role("button", name="Approve").click()
    expect_answer(page, "It is attached.")
    [attached] = issues()[0]["assets"]
    assert (attached["name"], gitea.site.get(attached["browser_download_url"]).content) == ("notes.txt", b"Wet")

    archive = {"repo": "shop", "archive": "main.zip"}
    model.script = [*search_and_call("download a repository as a zip archive", lambda request: archive), "Here it is."]
    say(page, "Give me the code")
    expect_answer(page, "Here it is.")
    with page.expect_download() as download:
        call_of(page, "git_repoGetArchive").get_by_role("link", name=".zip").click()
    assert "shop/README.md" in zipfile.ZipFile(download.value.path()).namelist()
    assert [call.tool_id for call in Call.objects.order_by("created_at")] == list(WITH_OWNER)
    assert key not in json.dumps(model.requests)
