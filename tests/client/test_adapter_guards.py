"""The frameworks' own guards and guardrails have their say before a call is made."""

import asyncio
import threading

import pytest

from tests.client.test_adapters import calls_with, model, program  # noqa: F401 (fixtures)
from tests.support.model import Use
from tests.support.waiting import PATIENCE, wait_for

# ruff: noqa: F811


@pytest.mark.parametrize("tool", ["note", "refund"])
def test_what_the_frameworks_guard_rejects_makes_no_call(program, model, client, text, tool):
    program.guard = lambda arguments: arguments["text"] != text
    model.script = [Use(tool, {"text": text}), "Done."]

    assert program.start() == []
    assert (model.tool_results(), calls_with(client, text)) == (["Blocked, and nothing was done."], [])


@pytest.mark.parametrize("program", ["OpenAIAgentsStreamed"], indirect=True)
def test_a_streamed_run_heeds_guardrails_and_is_interrupted_too(program, model, text, runs):
    program.guard = lambda arguments: arguments["text"] == text
    model.script = [[Use("note", {"text": text + "!"}), Use("refund", {"text": text})], "Done."]

    [asked] = program.start()

    assert (asked["tool"], program.resume(True), runs(text), runs(text + "!")) == ("refund", [], 1, 0)


def test_a_guard_is_asked_once_about_a_call_that_runs_at_once(program, model, text, runs):
    verdicts = [True, False]
    program.guard = lambda arguments: verdicts.pop(0)
    model.script = [Use("note", {"text": text}), "Done."]

    program.start()

    assert (model.tool_results(), runs(text), verdicts) == ([f"Done: {text}"], 1, [False])


def test_a_guard_that_rejects_after_a_yes_keeps_the_call_from_running(program, model, client, text, runs):
    program.guard = lambda arguments: True
    model.script = [Use("refund", {"text": text}), "Done."]
    [asked] = program.start()

    program.guard = lambda arguments: False
    program.resume(True)

    assert (model.tool_results(), runs(text)) == (["Blocked, and nothing was done."], 0)
    if type(program).__name__ == "OpenAIAgents":  # The others don't tell an adapter that its tool was skipped.
        assert client.get(asked["call"]).status == "denied"


@pytest.mark.parametrize("program", ["OpenAIAgents"], indirect=True)
@pytest.mark.parametrize("answer", [True, None])
def test_a_guardrail_that_rejects_too_late_leaves_the_model_the_truth(program, model, client, text, answer):
    program.guard = lambda arguments: True
    model.script = [Use("refund", {"text": text}), "Done."]
    client.approve(program.start()[0]["call"])

    program.guard = lambda arguments: False
    program.resume(answer)

    assert model.tool_results() == [f"Done: {text}"]


@pytest.mark.parametrize("program", ["OpenAIAgents"], indirect=True)
def test_a_guardrails_tripwire_ends_the_run_before_any_call(program, model, client, text):
    import agents

    program.guard = lambda arguments: False
    program.rejection = agents.ToolGuardrailFunctionOutput.raise_exception()
    model.script = [Use("note", {"text": text})]

    with pytest.raises(agents.ToolInputGuardrailTripwireTriggered):
        program.start()

    assert calls_with(client, text) == []


@pytest.mark.parametrize("program", ["OpenAIAgentsStreamed"], indirect=True)
def test_a_runs_tripwire_stops_a_remembered_call_with_empty_arguments(program, model, client, text):
    import agents

    has_tripped = threading.Event()

    @agents.input_guardrail
    async def trips_while_the_model_answers(*arguments):
        await asyncio.to_thread(wait_for, lambda: model.requests)
        has_tripped.set()
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)

    client.approve(client.execute("support", "label", conversation=text).id, remember=True)
    program.conversation = text
    program.run_config = agents.RunConfig(input_guardrails=[trips_while_the_model_answers])
    model.script = [lambda request: has_tripped.wait(PATIENCE) and Use("label", "")]

    with pytest.raises(agents.InputGuardrailTripwireTriggered):
        program.start()

    assert [call.conversation for call in client.calls()].count(text) == 1
