"""What `scripts/screenshots` runs."""

import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from tests.support.deployment import Deployment, wait_until_final
from tests.support.environment import find_program
from tests.support.waiting import wait_for


@contextmanager
def demo() -> Iterator[tuple[Deployment, Page]]:
    """A fresh demo, and a browser that is signed in to its admin."""
    chromium = find_program("chromium", "chromium-browser", "google-chrome", package="chromium")
    with (
        tempfile.TemporaryDirectory(prefix="exulu-screenshots-") as folder,
        closing(Deployment(Path(folder), {"EXULU_DEMO": "true"})) as deployment,
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as browser,
    ):
        web = deployment.serve("--demo")
        page = browser.new_page(base_url=web.url, viewport={"width": 1340, "height": 880})
        page.goto("/admin/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(wait_for(lambda: re.search(r"Password +(\w+)", web.log))[1])
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url("/admin/")
        yield deployment, page


def approved_credit(deployment: Deployment) -> str:
    """Gives the id of a call that the demo's rule has held, and that its two reviewers have approved."""
    client = deployment.client(deployment.token("ada"))
    inputs = {"body": {"order": "ORD-1001", "amount": 250}}
    reply = client.post("/api/v1/agents/support/tools/shop_giveCredit/execute", json={"inputs": inputs})
    call_id = reply.raise_for_status().json()["id"]
    for reviewer in "reviewer1", "reviewer2":
        deployment.client(deployment.token(reviewer)).post(f"/api/v1/calls/{call_id}/approve").raise_for_status()
    assert wait_until_final(client, call_id)["status"] == "succeeded"
    return call_id


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with demo() as (deployment, page):
        page.goto(f"/admin/tools_app/call/{approved_credit(deployment)}/change/")
        page.screenshot(path=folder / "call.png")

        page.goto("/admin/tools_app/agent/support/change/")
        page.get_by_role("button", name="Settings of Price lookup").click()
        page.get_by_label("discount_percent").wait_for()
        page.locator("#exulu-tools").evaluate("tools => tools.scrollIntoView()")
        page.screenshot(path=folder / "agent.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
