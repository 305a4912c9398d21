"""A client that behaves as the docs advise: it repeats a request, with its key if it has one, and resumes a stream."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any

import httpx2

from drill.site import AMOUNT, USERS, Site
from tests.support.events import read_events
from tests.support.mcp_request import REVISIONS, McpRequest

KINDS = ("inline", "job", "gated", "oauth", "streaming", "bank_pay", "stepped", "by_mcp", "ruled")
PATIENCE_SECONDS = 180


@dataclass
class Transcript:
    sent: list[dict[str, Any]] = field(default_factory=list)  # The user's messages, in the order of their acceptance.
    stored: dict[str, Any] = field(default_factory=dict)  # The conversation, as last read.


@dataclass
class Evidence:
    calls: dict[int, dict[str, Any]] = field(default_factory=dict)  # As last seen, by order.
    events: dict[int, list[int]] = field(default_factory=dict)
    replies: list[str] = field(default_factory=list)
    denied: list[int] = field(default_factory=list)  # The orders that the total has denied.
    conversations: dict[int, Transcript] = field(default_factory=dict)


class Client:
    def __init__(self, site: Site, evidence: Evidence, http: httpx2.Client, order: int, seed: int) -> None:
        self.site, self.evidence, self.http, self.order = site, evidence, http, order
        self.dice = random.Random(f"{seed} {order}")
        self.token, self.session = self.dice.choice(site.logins[:USERS])
        self.decision = self.dice.choice(["approve"] * 4 + ["deny", "cancel"])
        self.deadline = time.monotonic() + PATIENCE_SECONDS

    def _api(self, method: str, path: str, token: str = "", **options: Any) -> Any:
        headers = {"Authorization": f"Bearer {token or self.token}", "Idempotency-Key": f"order-{self.order}"}
        while self._has_time():
            with suppress(httpx2.TransportError):
                reply = self.http.request(method, f"/api/v1{path}", headers=headers, **options)
                self.evidence.replies.append(reply.text)
                if reply.status_code not in (429, 502, 503, 504):
                    return reply.raise_for_status().json()
            time.sleep(0.2)
        raise TimeoutError(f"Order {self.order} got no answer to {method} {path}.")

    def _has_time(self) -> bool:
        return time.monotonic() < self.deadline


class Caller(Client):
    def see_it_through(self, misbehaving_tool: str | None = None) -> None:
        kind = misbehaving_tool or KINDS[self.order % len(KINDS)]
        if kind == "by_mcp":
            self.evidence.calls[self.order] = self._api("GET", f"/calls/{self._call_by_mcp()}")
            return
        body: dict[str, Any] = {
            "inputs": {"order": self.order},
            "background": kind in (*KINDS, "backtracks") and self.dice.random() < 0.3,
            "wait": 0 if kind == "streaming" else 5,
        }
        if kind == "bank_hang":  # It must reach the server, which may have lost the user's other sessions.
            body["conversation"] = f"order-{self.order}"
        if kind == "job":
            body["wait"] = 0
        if kind == "ruled":
            call = self._call_under_the_total(body)
        else:
            call = self._api("POST", f"/agents/support/tools/{kind}/execute", json=body)
        self.evidence.calls[self.order] = call
        if kind == "job":
            self.site.deliver_twice_more(call["id"])
        if kind == "streaming":
            self._follow(call["id"])
        while call["finished_at"] is None and self._has_time():
            if call["status"] == "awaiting_approval" and kind == "ruled":
                self._review(call)
            elif call["status"] == "awaiting_approval":
                self._decide(call)
            elif call["status"] == "awaiting_authorization":
                self._consent(call["action"]["url"])
            call = self.evidence.calls[self.order] = self._api("GET", f"/calls/{call['id']}", params={"wait": 2})

    def _call_by_mcp(self) -> str:
        """Drops a few connections, and asks again at once, with no key. Gives the id of the call that it hears of."""
        call: Any = McpRequest.call
        ask = partial(
            call, self.site.nginx.url, self.token, self.dice.choice(REVISIONS), "by_mcp", {"order": self.order}
        )
        for _ in range(self.dice.randint(1, 3)):
            request = ask()
            time.sleep(self.dice.choice([0, 0.01, 0.05, 0.3]))
            request.drop()
        Path(self.site.deployment.folder, f"stays {self.order}").touch()
        while self._has_time():
            with suppress(OSError, HTTPException):
                reply = ask().reply()
                self.evidence.replies.append(str(reply))
                heard_of = reply.get("result", {}).get("_meta", {}).get("exulu/call")
                if heard_of and heard_of["status"] not in ("queued", "running"):
                    return str(heard_of["id"])
            time.sleep(0.2)
        raise TimeoutError(f"Order {self.order} got no outcome by MCP.")

    def _call_under_the_total(self, body: dict[str, Any]) -> Any:
        """If the total denies it, the order asks for nothing instead, so that it has a call all the same."""

        def call(amount: int) -> Any:
            inputs = {"order": self.order, "amount": amount}
            return self._api("POST", "/agents/support/tools/ruled/execute", json=body | {"inputs": inputs})

        try:
            return call(AMOUNT)
        except httpx2.HTTPStatusError as error:
            if error.response.json()["code"] != "rule_denied":
                raise
        self.evidence.denied.append(self.order)
        return call(0)

    def _review(self, call: dict[str, Any]) -> None:
        """The first reviewer always approves, and clicks twice. The second answers only once that has been seen."""
        first, second = (token for token, _ in self.site.logins[USERS:])
        decision, token = self.decision, second
        if not call["action"]["approvals"]["given"]:
            decision, token = "approve", first
        elif decision == "cancel":
            token = self.token
        if token == second:
            self.site.note(f"{decision} {self.order}")
        for _ in range(2):
            self._api("POST", f"/calls/{call['id']}/{decision}", token, json={"wait": 0})

    def _decide(self, call: dict[str, Any]) -> None:
        """With steps, it is the step that is approved or denied, and the whole call that is cancelled."""
        decision = "approve" if call["tool"] == "doomed" else self.decision
        call_id = call["id"] if decision == "cancel" else call["action"].get("call", call["id"])
        self.site.note(f"{decision} {self.order}")
        for _ in range(2):  # A double click.
            self._api("POST", f"/calls/{call_id}/{decision}", json={"wait": 0})

    def _consent(self, url: str) -> None:
        csrf = "c" * 32
        cookies = f"sessionid={self.session}; csrftoken={csrf}"
        with suppress(httpx2.TransportError):  # Then the call still waits, and we come back.
            sent = self.http.post(url, headers={"Cookie": cookies, "X-CSRFToken": csrf})
            if sent.status_code == 303:
                answer = self.site.provider.agree(sent.headers["Location"])
                cookies += f"; {sent.headers['Set-Cookie'].partition(';')[0]}"
                self.evidence.replies.append(
                    self.http.get("/oauth/callback", params=answer, headers={"Cookie": cookies}).text
                )

    def _follow(self, call_id: str) -> None:
        seen = self.evidence.events[self.order] = []
        while self._has_time():
            headers = {"Authorization": f"Bearer {self.token}", "Last-Event-ID": str(seen[-1] if seen else 0)}
            with (
                suppress(httpx2.TransportError),
                self.http.stream("GET", f"/api/v1/calls/{call_id}/events", headers=headers) as reply,
            ):
                for event in read_events(reply.iter_lines()) if reply.status_code == 200 else ():  # type: ignore[no-untyped-call]
                    self.evidence.replies.append(str(event))
                    if "id" in event:
                        seen.append(int(event["id"]))
                    elif event.get("event") == "status" and event["data"]["finished_at"]:
                        return
            time.sleep(0.2)
