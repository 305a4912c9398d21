"""What `result` removes from a tool in code is nowhere."""

import json
import logging
import random
from datetime import timedelta
from urllib.parse import quote

import pytest
from django.urls import reverse
from stdnum import iban, luhn

from tests.support.api import problem
from tests.tools_app.files.conftest import PNG, content_of
from tests.tools_app.shaping.conftest import ALL, CARD, EMAIL, SSN
from tools_app import CallFailed, File, Item, ToolContext, ToolError, ToolResult
from tools_app.agents.shaping import LEFT_OUT
from tools_app.models import AgentTool, Call

RECORD = {"name": "Grace", "ssn": SSN, "notes": f"Pays by {CARD}."}
SAFE = '{"name":"Grace","notes":"Pays by [redacted-card]."}'
BOTH = {"hide": ["ssn"], "redact": ALL}


def planted(chance):
    """A value as it may be written, and the text that must not survive."""
    digits = "".join(chance.choices("0123456789", k=18))
    start = chance.choice(["4" + digits[:14], "51" + digits[:13], "37" + digits[:12]])
    card = start + luhn.calc_check_digit(start)
    grouped = chance.choice(" -").join([card[:4], card[4:8], card[8:12], card[12:]])
    account = f"DE{iban.calc_check_digits('DE00' + digits)}{digits}"
    mailbox = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=12))
    address = f"{mailbox}@example.com"
    cases = [(int(card), card), (card, card), (grouped, grouped), (account, digits), (address, mailbox)]
    value, needle = chance.choice([*cases, (iban.format(account), iban.format(account)), (quote(address), mailbox)])
    if isinstance(value, str):
        value = chance.choice(["", "a\n", '"', "é ", "\\ "]) + value + chance.choice(["", ".", "\t1", '"'])
    return value, needle


def nested(chance, needles, depth):
    if not depth:
        value, needle = planted(chance)
        needles.append(needle)
        return value
    inner = nested(chance, needles, depth - 1)
    beside = nested(chance, needles, 0)
    return chance.choice([[1.5, inner, beside], {"a": inner, str(beside): None}, {"text": json.dumps([inner, beside])}])


@pytest.mark.parametrize("more", [{}, {"hide": ["x"]}, {"select": "@"}])
def test_what_is_planted_at_any_depth_is_in_no_reply_row_log_or_file(api, gives, kept, settings, more):
    settings.EXULU_MAX_REPLY_CHARS = 100
    chance, needles, replies = random.Random(25), [], []

    def some():
        return nested(chance, needles, chance.randint(1, 7))

    def tool():
        logging.getLogger("shop").warning("Found %s", some(), extra={"record": some()})
        yield some()
        address = f"{chance.getrandbits(60):x}@example.com"
        needles.append(address)
        file = File(json.dumps(some()).encode(chance.choice(["utf-8", "utf-16"])), f"{address}.json")
        yield ToolResult(json.dumps(some()), str(some()), [Item(1, data=some())], [file])
        failure = chance.choice([None, None, ToolError, ValueError])
        if failure:
            raise failure(f"Bad: {some()}") from KeyError(some())

    for _ in range(12):
        call = gives(tool, redact=ALL, **more)
        replies += [call, list(api.events(call))]
        if call["status"] == "succeeded":
            assert json.loads(Call.objects.get(pk=call["id"]).full_result)

    everything = f"{replies} {kept()}"
    assert set(Call.objects.values_list("error_code", flat=True)) == {"", "tool_error", "tool_crashed"}
    assert [needle for needle in needles if needle in everything] == []


def test_select_hide_and_redact_work_together(gives, kept):
    call = gives({**RECORD, "salary": 98765}, select="{name: name, ssn: ssn, notes: notes}", **BOTH)

    assert (call["result"], call["model_output"]) == (SAFE, SAFE)
    assert not any(each in kept() for each in (SSN, CARD, "salary"))


@pytest.mark.parametrize(
    ("given", "setting"),
    [
        (f"Her number is {SSN}", {"hide": ["ssn"]}),
        (lambda: (f"Her number is {SSN}" for _ in range(1)), {"select": "name"}),
        (RECORD, {"select": "abs(ssn)"}),
        (File(f"ssn\n{SSN}\n".encode(), "all.csv"), {"hide": ["ssn"]}),
        (File(PNG), {"select": "name"}),
    ],
)
def test_a_result_that_cannot_be_shaped_is_withheld_and_all_are_told_that_it_ran(
    gives, kept, client, ada, given, setting
):
    call = gives(given, **setting)
    client.force_login(ada)

    assert (call["status"], call["error"]["code"], call["result"]) == ("failed", "result_withheld", None)
    assert call["model_output"].startswith("The tool ran")
    assert "Do not repeat" in call["model_output"]
    assert "It ran, and what it has done stays done." in client.get(reverse("tools_app:call", args=[call["id"]])).text
    assert SSN not in kept()


def test_progress_in_words_fails_nothing_and_no_result_is_no_fault(api, gives):
    def tool():
        yield f"Reading {SSN}"
        return RECORD

    call = gives(tool, **BOTH)

    assert (call["result"], call["progress"]["result"]) == (SAFE, LEFT_OUT)
    assert [gives(nothing, **BOTH)["status"] for nothing in (None, "")] == ["succeeded"] * 2


def test_items_lose_hidden_fields_and_select_keeps_none_beside_its_own(gives):
    items = [Item(7, **RECORD)]

    assert gives(ToolResult(items=items), **BOTH)["items"] == [{"id": "7", **json.loads(SAFE)}]
    alone = gives(ToolResult(items=items), select="[*].name")
    beside = gives(ToolResult('{"count": 1}', items=items), select="count")
    assert [(call["result"], call["items"]) for call in (alone, beside)] == [('["Grace"]', None), ("1", None)]


def test_a_file_in_a_removed_field_is_never_stored(api, gives, contents):
    call = gives({"passport": File(PNG), "data": File(json.dumps(RECORD).encode(), "a.json")}, select="[data]", **BOTH)

    [described] = json.loads(call["result"])
    assert described.items() <= call["files"][0].items()
    assert contents() == [content_of(api, described)] == [SAFE.encode()]


def test_a_text_file_is_redacted_in_its_own_encoding_whatever_its_type_and_a_picture_is_left(api, gives):
    files = [
        File(f"Zoë;{CARD}".encode("latin-1"), f"{EMAIL}.csv"),
        File(f"Zoë {CARD}".encode("utf-16-be"), "b.txt"),
        File(f"Paid {CARD}".encode(), "c.log", "application/x-log"),
        File(PNG + CARD.encode(), f"{CARD}.png"),
    ]

    call = gives(ToolResult(files=files), redact=ALL)

    assert [(each["name"], content_of(api, each)) for each in call["files"]] == [
        ("[redacted-email].csv", "Zoë;[redacted-card]".encode("latin-1")),
        ("b.txt", "Zoë [redacted-card]".encode("utf-16-be")),
        ("c.log", b"Paid [redacted-card]"),
        ("[redacted-card].png", PNG + CARD.encode()),
    ]


def test_a_crash_keeps_its_place_and_loses_its_values(gives, kept):
    call = gives(lambda: int(RECORD["ssn"]), hide=["ssn"])

    assert call["error"]["code"] == "tool_crashed"
    assert ("test_calls.py" in kept(), "ValueError" in kept(), SSN in kept()) == (True, True, False)


def test_max_chars_shortens_only_what_the_model_gets(gives):
    def fails():
        raise ToolError("x" * 500)

    call, failed = gives("x" * 500, max_chars=100), gives(fails, max_chars=100)

    assert (call["result"], call["truncated"], failed["error"]["message"]) == ("x" * 500, False, "x" * 500)
    for each in call, failed:
        assert "x" * 100 + "\n[The result is cut off" in each["model_output"]
        assert "x" * 101 not in each["model_output"]
    assert gives("x" * 100, max_chars=100)["model_output"] == "x" * 100


def test_a_stream_from_python_and_a_retried_job_are_shaped(api, offer, jobs, kept, ada, monkeypatch):
    monkeypatch.setattr("tools_app.calls.timing.backoff", lambda used: timedelta())
    attempts = []

    @offer(row={"result": BOTH}, retries=1)
    async def look():
        logging.getLogger("shop").warning("Charging %s", CARD)
        yield RECORD
        attempts.append(1)
        if len(attempts) == 2:
            raise ValueError(RECORD)

    assert [each.result for each in look.stream(agent="support", user=ada)] == [SAFE]
    call = api.call(look, background=True)
    jobs.run()
    jobs.append(call["id"])  # As the sweeper does, once the retry is due.
    jobs.run()

    assert (api.read(call)["result"], len(attempts)) == (SAFE, 3)
    assert not any(each in kept() for each in (SSN, CARD))


def test_a_waiting_call_runs_with_the_settings_as_they_are_then(api, offer):
    @offer(needs_approval=True)
    def look():
        return RECORD

    call = api.call(look)
    AgentTool.objects.update(result=BOTH)
    api.decide("approve", call)

    assert api.read(call, wait=30)["result"] == SAFE


def test_settings_that_are_broken_in_the_database_let_nothing_run(api, offer):
    @offer(row={"result": {"redact": ["cards"]}})
    def look():
        return RECORD

    assert problem(api.execute(look)) == (409, "not_configured")


@pytest.mark.parametrize("way", ["step", "nested", "passed on", "file", "file's content"])
def test_a_redacted_value_does_not_run_as_if_it_were_real(api, offer, ada, way):
    sent = []

    @offer(row={"result": {"redact": ALL}})
    def look():
        if way.startswith("file"):
            return File(EMAIL.encode(), "to.txt")
        return EMAIL

    @offer
    def relay():
        return look.execute(agent="support").result

    @offer
    def send(to: str):
        sent.append(to)

    @offer(resumable=True)
    def flow(ctx: ToolContext):
        ctx.step(send, {"to": "Stars *** are harmless."})
        ways = {
            "step": lambda: ctx.step(look).result,
            "nested": lambda: look.execute(agent="support").result,
            "passed on": lambda: ctx.step(relay).result,
            "file": lambda: ctx.step(look).files[0].id,
            "file's content": lambda: ctx.step(look).files[0].read().decode(),
        }
        ctx.step(send, {"to": ways[way]()})

    with pytest.raises(CallFailed, match="in which something was redacted"):
        flow.execute(agent="support", user=ada)
    assert sent == ["Stars *** are harmless."]
