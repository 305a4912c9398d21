"""Each proof gives what goes against it."""

import base64
import json
import re
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from drill import chat_proofs
from drill.caller import KINDS, Evidence
from drill.site import LIMIT, ORDERS_IN_A_TOTAL, Site

STEPS = ["step_1", "step_2", "step_3"]
SETTLING_SECONDS = 60  # A delivery whose sender was killed falls due again only when its time is up.


def check(site: Site, evidence: Evidence) -> dict[str, list[str]]:
    _let_settle(site)
    ledger = [(what, int(order)) for what, order in map(str.split, site.ledger.read_text().splitlines())]
    runs = Counter(order for what, order in ledger if what == "ran")
    return {
        "Every accepted call is final": list(_unfinished(site, evidence)),
        "None ran twice": [f"order {order} ran {count} times" for order, count in runs.items() if count > 1],
        "None ran unapproved": list(_unapproved(ledger, evidence)),
        "What needed two reviewers had two": list(_unreviewed(runs, evidence)),
        "No total was passed, and each is exact": list(_miscounted(site, evidence)),
        "Each step ran at most once, and in order": list(_missteps(ledger, evidence)),
        "Every end was delivered, signed and under one id": list(_undelivered(site)),
        "Every path was taken": list(_untaken(evidence)),
        "The record agrees with the ledger": list(_disagreements(runs, evidence)),
        **chat_proofs.check(site, evidence, ledger),
        "No planted secret got out": list(_leaks(site, evidence)),
    }


def _let_settle(site: Site) -> None:
    tables = ("call", "delivery", "conversation")
    due = " UNION ".join(f"SELECT 1 FROM tools_app_{table} WHERE due_at IS NOT NULL" for table in tables)
    deadline = time.monotonic() + SETTLING_SECONDS
    while site.rows(due) and time.monotonic() < deadline:
        time.sleep(0.5)


def _unfinished(site: Site, evidence: Evidence) -> Iterator[str]:
    ordered_or_unfinished = "(step IS NULL AND origin <> 'chat') OR finished_at IS NULL"
    stored = dict(site.rows(f"SELECT id::text, status FROM tools_app_call WHERE {ordered_or_unfinished}"))
    for order, call in evidence.calls.items():
        if call["finished_at"] is None or stored.pop(call["id"], None) != call["status"]:
            yield f"order {order} was last seen {call['status']}, and is not on record as final so"
    # A call whose MCP client leaves while its row is being written is withdrawn before it runs.
    withdrawn = dict(site.rows("SELECT id::text, 1 FROM tools_app_call WHERE origin = 'mcp' AND status = 'cancelled'"))
    for call_id in stored.keys() - withdrawn.keys():
        yield f"call {call_id} is {stored[call_id]}, and no order's"


def _unapproved(ledger: list[tuple[str, int]], evidence: Evidence) -> Iterator[str]:
    """The caller writes its decision to the same ledger before sending it, so the order of lines is that of events."""
    approved = set()
    for what, order in ledger:
        if what == "approve":
            approved.add(order)
            continue
        needs_approval = what == "step_2" or (what == "ran" and evidence.calls[order]["tool"] in ("gated", "ruled"))
        if needs_approval and order not in approved:  # Of two reviewers, only the second writes to the ledger.
            yield f"order {order}"


def _unreviewed(runs: Counter[int], evidence: Evidence) -> Iterator[str]:
    for order, call in evidence.calls.items():
        approvers = [each["by"] for each in call["decisions"] if each["approved"]]
        if call["tool"] == "ruled" and runs[order] and (len(approvers) != 2 or len(set(approvers)) != 2):
            yield f"order {order} ran after the approvals of {approvers}"


def _miscounted(site: Site, evidence: Evidence) -> Iterator[str]:
    """A call that may have run stays counted, and one that has ended unrun doesn't."""
    spent: Counter[int] = Counter()
    for order, call in evidence.calls.items():
        if call["tool"] == "ruled" and call["started_at"]:
            spent[order // ORDERS_IN_A_TOTAL] += call["inputs"]["amount"]
    yield from (f"total {number} is {amount}" for number, amount in spent.items() if amount > LIMIT)
    [(stored,)] = site.rows("SELECT sum(units) FROM tools_app_sum")
    if stored != spent.total():
        yield f"the sums hold {stored}, and the calls that started add up to {spent.total()}"
    if not evidence.denied:
        yield "no call was denied, so the limit proves nothing"


def _missteps(ledger: list[tuple[str, int]], evidence: Evidence) -> Iterator[str]:
    made = defaultdict(list)
    for what, order in ledger:
        if what in STEPS:
            made[order].append(what)
    for order, call in evidence.calls.items():
        if call["tool"] in ("stepped", "doomed"):
            if made[order] != (STEPS if call["status"] == "succeeded" else STEPS[: len(made[order])]):
                yield f"order {order} is {call['status']} after {made[order]}"
            if call["error"] and call["error"]["code"] != "step_failed":
                yield f"order {order} was not resumed, and failed as {call['error']['code']}"


def _undelivered(site: Site) -> Iterator[str]:
    """A delivery may arrive twice, but then a receiver must be able to tell."""
    heard = defaultdict(set)
    for each in site.receiver.got:
        if not each["is_signed"]:
            yield f"delivery {each['id']} has no valid signature"
        elif each["body"]["type"] == "call.finished":
            heard[each["body"]["data"]["id"]].add((each["id"], each["body"]["data"]["status"]))
    for call_id, status in site.rows("SELECT id::text, status FROM tools_app_call WHERE finished_at IS NOT NULL"):
        if (told := [said for _, said in heard.pop(call_id, ())]) != [status]:
            yield f"call {call_id} is {status}, and the receiver was told {told}"
    yield from (f"call {call_id} was said to have ended, and has not" for call_id in heard)


def _untaken(evidence: Evidence) -> Iterator[str]:
    """Or the other proofs would hold for a platform that runs nothing."""
    seen = {(call["tool"], call["status"]) for call in evidence.calls.values()}
    wanted = {
        *((kind, "succeeded") for kind in KINDS),
        ("gated", "denied"),
        ("gated", "cancelled"),
        ("stepped", "failed"),
        ("stepped", "cancelled"),
        ("doomed", "succeeded"),
        ("bank_hang", "failed"),
    }
    yield from (f"no {kind} call {status}" for kind, status in wanted - seen)


def _disagreements(runs: Counter[int], evidence: Evidence) -> Iterator[str]:
    for order, call in evidence.calls.items():
        must_have_run = call["status"] == "succeeded" and call["tool"] not in ("stepped", "doomed")
        if (must_have_run and not runs[order]) or (call["started_at"] is None and runs[order]):
            yield f"order {order} is {call['status']} after {runs[order]} runs"
        if runs[order] and call["error"] and call["error"]["code"] == "source_unavailable":
            yield f"order {order} ran, and its model was told that nothing had happened"
    for order, numbers in evidence.events.items():
        whole = 5 if evidence.calls[order]["status"] == "succeeded" else len(numbers)
        if numbers != list(range(1, whole + 1)):
            yield f"the stream of order {order} gave {numbers}"


def _leaks(site: Site, evidence: Evidence) -> Iterator[str]:
    dump = [site.deployment.postgres.program("pg_dump"), site.deployment.env["DATABASE_URL"]]
    places = {
        "a reply or a delivery": "\n".join([*evidence.replies, json.dumps(site.receiver.got)]),
        "a request to the model": json.dumps(site.model.requests),
        "a log": "\n".join([site.deployment.logs, site.nginx.log, site.deployment.postgres.log]),
        "the broker": "\n".join(site.broker_traffic),
        "the database dump": subprocess.run(dump, capture_output=True, text=True, check=True).stdout,
    }
    # The random parts, which no escaping changes. Found without the platform's own masking code.
    tokens = [token for issued in site.provider.issued for token in issued.values()]
    planted = {
        part for secret in (site.secret, site.client_secret, *tokens) for part in re.findall("[0-9a-f]{16}", secret)
    }
    for place, text in places.items():
        if ("run_call" if place == "the broker" else "key=") not in text:
            yield f"{place} holds nothing of the calls, so searching it proves nothing"
        if planted & set(re.findall("(?=([0-9a-f]{16}))", text + _decoded(text))):
            yield place


def _decoded(text: str) -> str:
    words = set(re.findall("[A-Za-z0-9+/]{24,}", text))
    return "\n".join(base64.b64decode(word[: len(word) // 4 * 4]).decode("latin-1") for word in words)
