"""The servers around the stored installation, and the ways in. Recording it and testing it both use these."""

import html
import json
import re
import sys
from pathlib import Path

from tests.support.http_api import HttpApi
from tests.support.mcp_server import McpServer
from tests.support.receiver import Receiver
from tests.support.sign_on import Issuer

STORED = Path(__file__).with_name("stored")
TOOLS = Path(__file__).with_name("installed_tools.py")
PROGRAM = Path(__file__).with_name("program.py")


class Surroundings:
    """The servers run until `stack` is closed."""

    def __init__(self, stack, folder):
        self.issuer = stack.enter_context(Issuer())
        self.receiver = stack.enter_context(Receiver())
        self.shop = stack.enter_context(HttpApi())
        self.notes = stack.enter_context(McpServer(stateful=True))
        self.notes.add("search", lambda request: "No refunds.", read_only=True, fields={"words": {"type": "string"}})
        self.notes.add("delete", fields={"folder": {"type": "string"}, "id": {"type": "integer"}})
        self.programs = folder / "programs.json"
        printer = {"command": sys.executable, "args": [str(PROGRAM)]}
        self.programs.write_text(json.dumps({"mcpServers": {"printer": printer}}))

    @property
    def addresses(self):
        return {
            "issuer_url": self.issuer.name,
            "receiver_url": self.receiver.url,
            "shop_url": self.shop.url,
            "notes_url": self.notes.url,
        }

    @property
    def environment(self):
        return {
            **self.issuer.settings,
            "EXULU_PUBLIC_URL": "http://localhost",
            "EXULU_MCP": "true",
            "EXULU_MCP_SERVERS": self.programs,
            "EXULU_WORKERS": "false",
        }

    def sign_on(self, site, **claims):
        """A browser in which Nina has signed in through the provider."""
        browser = site.client()
        to_provider = browser.get("/sign-on/start").headers["Location"]
        back = browser.get("/sign-on/callback", params=self.issuer.agree(to_provider, **claims))
        assert back.status_code == 302, back.text
        return browser


def call_by_mcp(client, tool, arguments):
    """The text of the result."""
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    reply = client.post("/mcp/support", json=request, headers={"Accept": "application/json, text/event-stream"})
    message = json.loads(re.search(r"\{.*\}", reply.raise_for_status().text)[0])
    return message["result"]["content"][0]["text"]


def history_of(browser, page):
    """Who did what in each row of a history page. Times are left out, since they move, and so are the buttons."""
    text = browser.get(f"/admin/tools_app/{page}").raise_for_status().text
    rows = re.findall(r"<tr\b.*?</tr>", text.partition("<tbody>")[2], flags=re.DOTALL)
    return [_words(re.findall(r"<td\b.*?</td>", row, flags=re.DOTALL)[:3]) for row in rows]


def timeline_of(browser, call_id):
    """Each status and its note, from the call's page in the admin."""
    text = browser.get(f"/admin/tools_app/call/{call_id}/change/").raise_for_status().text
    timeline = re.search(r'<ol class="exulu-timeline".*?</ol>', text, flags=re.DOTALL)[0]
    timeline = re.sub(r"<time\b.*?</time>", "", timeline, flags=re.DOTALL)
    return [_words([move]) for move in re.findall(r"<li\b.*?</li>", timeline, flags=re.DOTALL)]


def audit_of(site):
    return [json.loads(line) for line in site.manage("audit").stdout.splitlines()]


def _words(pieces):
    text = html.unescape(re.sub(r"<[^>]*>", " ", " ".join(pieces)))
    text = re.sub(r"\d+ \w+ \d{4}, \d\d:\d\d:\d\d \w+", "", text)
    return " ".join(text.split())
