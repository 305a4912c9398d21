"""The adapters, with each framework's real package, a scripted model and a real deployment."""

import ast
import asyncio
import functools
import subprocess
import sys

import httpx2
import pytest

from exulu_client import AsyncClient, Client
from tests.support.docs import blocks
from tests.support.environment import CHECKOUT, clean_environment
from tests.support.model import Model, Use


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture(params=["LangGraph", "PydanticAI", "OpenAIAgents"])
def program(request, client, model, tmp_path):
    from tests.client import frameworks  # They take seconds to import, which a run without these tests is spared.

    return getattr(frameworks, request.param)(client, model, tmp_path)


def calls_with(client, text):
    return [call for call in client.calls() if call.inputs.get("text") == text]


def test_the_model_gets_results_and_refusals(program, model, text):
    model.script = [[Use("note", {"text": text, "config": "!", "runtime": "?"}), Use("add_numbers", {"a": 1})], "Done."]

    assert program.start() == []
    noted, refused = model.tool_results()
    assert (noted, "nothing was run" in refused) == (f"Done: {text}!?", True)


def test_a_yes_runs_the_call_once_and_a_no_denies_it(program, model, client, text, runs):
    model.script = [Use("refund", {"text": text}), Use("refund", {"text": text}), "Done."]

    [first] = program.start()
    assert (first["tool"], first["inputs"], runs(text)) == ("refund", {"text": text}, 0)
    [second] = program.resume(True)
    assert program.resume(False) == []

    assert [client.get(each["call"]).status for each in (first, second)] == ["succeeded", "denied"]
    assert (model.tool_results()[0], runs(text)) == (f"Done: {text}", 1)
    assert client.get(first["call"]).idempotency_key.startswith("call_1:")


def test_an_open_object_stays_open(program, model):
    program.start()

    offered = {each["function"]["name"]: each["function"]["parameters"] for each in model.requests[0]["tools"]}
    assert offered["label"]["properties"]["labels"].get("additionalProperties") is not False


@pytest.mark.parametrize("program", ["PydanticAI", "OpenAIAgents", "OpenAIAgentsStreamed"], indirect=True)
def test_empty_arguments_are_no_inputs_and_unreadable_ones_stall_nothing(program, model, text):
    program.conversation = text
    model.script = [Use("refund", '{"text": '), Use("essay", ""), Use("label", ""), "Done."]

    [waiting] = program.start()

    assert (waiting["tool"], waiting["inputs"]) == ("label", {})
    assert program.resume(True) == []
    unreadable, essay, labelled = model.tool_results()
    assert ("JSON" in unreadable, essay[:4], labelled) == (True, "word", "Done: labelled")


@pytest.mark.parametrize("program", ["OpenAIAgents"], indirect=True)
def test_empty_arguments_interrupt_a_first_turn_too(program, model):
    model.script = [Use("label", "")]
    assert [each["tool"] for each in program.start()] == ["label"]


def test_ids_that_repeat_across_conversations_are_different_calls(program, model, text, runs):
    for _ in range(2):
        model.script = [Use("note", {"text": text}, id="call_0"), "Done."]
        program.start()

    assert runs(text) == 2


@pytest.mark.parametrize(
    "program", ["LangGraph", "LangGraphWithoutAThread", "PydanticAI", "OpenAIAgents"], indirect=True
)
def test_each_run_is_one_conversation_of_its_own(program, model, client, text):
    for run in "ab":
        model.script = [Use("note", {"text": text + run}), Use("note", {"text": text + run}), "Done."]
        program.start()

    first, second = ({call.conversation for call in calls_with(client, text + run)} for run in "ab")
    assert (len(first), len(second)) == (1, 1)
    assert len((first | second) - {None}) == 2


@pytest.mark.parametrize("program", ["OpenAIAgents"], indirect=True)
def test_runs_share_a_conversation_that_the_program_names(program, model, client, text):
    program.conversation = text
    for _ in range(2):
        model.script = [Use("note", {"text": text}), "Done."]
        program.start()

    assert [call.conversation for call in calls_with(client, text)] == [text, text]


def test_a_no_that_comes_too_late_tells_the_model_what_happened(program, model, client, text):
    model.script = [Use("refund", {"text": text}), "Done."]

    client.approve(program.start()[0]["call"])
    program.resume(False)

    assert model.tool_results() == [f"Done: {text}"]


@pytest.mark.parametrize(("tool", "token"), [("payout", "ada"), ("refund", "ada without approve")])
def test_a_yes_approves_nothing_that_the_token_may_not(program, model, shared_platform, text, runs, tool, token):
    model.script = [Use(tool, {"text": text}), "Done."]

    with Client(shared_platform.url, shared_platform.tokens[token]) as program.client:
        [asked] = program.start()
        again = program.resume(True)

        assert (program.client.get(asked["call"]).status, runs(text)) == ("awaiting_approval", 0)
    assert again == [asked] or "has not run: it waits" in model.tool_results()[0]


def test_a_no_withdraws_a_call_that_waits_for_consent(program, model, client, text):
    model.script = [Use("issues", {"text": text}), "Done."]

    [asked] = program.start()
    program.resume(False)

    assert (asked["action"]["type"], client.get(asked["call"]).status) == ("authorization", "cancelled")


def test_it_goes_on_after_a_reviewers_approval(program, model, reviewer, text):
    model.script = [Use("payout", {"text": text}), "Done."]

    [asked] = program.start()
    assert program.resume(None) == [asked]
    reviewer.approve(asked["call"], wait=0)

    assert (program.resume(None), model.tool_results()) == ([], [f"Done: {text}"])


def test_a_yes_to_one_nested_call_is_no_yes_to_the_next(program, model, client, shared_platform, text, runs):
    shared_platform.inner_model.script = [Use("refund", {"text": text + each}) for each in "ab"]
    model.script = [Use("ask_inner", {"message": "Refund both."}), "Done."]

    [first] = program.start()
    assert (first["is_nested"], first["inputs"]) == (True, {"text": text + "a"})
    [second] = program.resume(True) or [None]

    assert (runs(text + "a"), runs(text + "b")) == (1, 0)
    if type(program).__name__ == "OpenAIAgents":  # It can't interrupt a tool call that it has approved.
        assert "waits for the user's approval" in model.tool_results()[0]
    else:
        client.approve(second["call"])
        assert (program.resume(None), runs(text + "a"), runs(text + "b")) == ([], 1, 1)


def test_nested_calls_that_are_decided_on_the_platform_interrupt_in_turn(program, model, client, shared_platform, text):
    shared_platform.inner_model.script = [*(Use("refund", {"text": text + each}) for each in "ab"), "Both done."]
    model.script = [Use("ask_inner", {"message": "Refund both."}), "Done."]

    client.approve(program.start()[0]["call"])
    [second] = program.resume(None)
    client.deny(second["call"])

    assert (second["inputs"], program.resume(None), model.tool_results()) == ({"text": text + "b"}, [], ["Both done."])


def test_a_late_yes_does_not_reach_a_nested_call_that_nobody_saw(program, model, client, shared_platform, text, runs):
    shared_platform.inner_model.script = [Use("refund", {"text": text + each}) for each in "ab"]
    model.script = [Use("ask_inner", {"message": "Refund both."}), "Done."]

    first = client.approve(program.start()[0]["call"])
    second = client.wait(first.parent, for_people=False).action.call
    program.resume(True)

    assert (client.get(second).status, runs(text + "b")) == ("awaiting_approval", 0)


@pytest.mark.parametrize(
    ("on_the_platform", "answer", "outcome"),
    [
        (None, True, "succeeded"),
        (None, False, "denied"),
        ("approve", None, "succeeded"),
        ("approve", False, "succeeded"),
        ("deny", True, "denied"),
    ],
)
def test_the_first_answer_decides_a_step(program, model, client, text, runs, on_the_platform, answer, outcome):
    model.script = [Use("take_back", {"text": text, "refunds": "a"}), "Done."]

    [asked] = program.start()
    if on_the_platform:
        getattr(client, on_the_platform)(asked["call"])

    assert (asked["tool"], program.resume(answer), model.tool_results()) == ("refund", [], [outcome])
    assert [runs(text + each) for each in (" begun", "a", " ended")] == [1, outcome == "succeeded", 1]


def test_a_no_leaves_no_later_step_waiting_unseen(program, model, client, text):
    model.script = [Use("take_back", {"text": text, "refunds": "ab"}), "Done."]

    [first] = program.start()
    shown = [each["call"] for each in program.resume(False)]

    waiting = client.get(client.get(first["call"]).parent).action
    assert (client.get(first["call"]).status, [waiting.call] if waiting else []) == ("denied", shown)


@pytest.mark.parametrize("program", ["LangGraph"], indirect=True)
def test_a_mistaken_answer_does_not_spoil_the_thread(program, model, text, runs):
    model.script = [Use("refund", {"text": text}), "Done."]

    [asked] = program.start()

    assert program.resume({"call": "call_1", "approve": True}) == [asked]
    assert (program.resume({"approve": True, "reason": "Fine\0" * 500}), runs(text)) == ([], 1)


def test_an_unknown_outcome_is_raised_and_not_left_to_the_model(program, model, shared_platform, text, runs):
    def lose(response):
        if response.request.method == "POST":
            raise httpx2.ReadError("Connection reset")

    model.script = [Use("note", {"text": text}), "Done."]
    with httpx2.Client(event_hooks={"response": [lose]}) as http:
        program.client = Client(shared_platform.url, shared_platform.tokens["ada"], http=http, retries=0)
        with pytest.raises(Exception, match="may have been made"):
            program.start()

    assert (len(model.requests), runs(text)) == (1, 1)


@pytest.mark.parametrize("program", ["PydanticAI"], indirect=True)
def test_edited_arguments_run_nothing_and_leave_nothing_waiting(program, model, client, text, runs):
    from pydantic_ai import ToolApproved

    model.script = [Use("refund", {"text": text}), "Done."]

    [asked] = program.start()
    program.resume(ToolApproved(override_args={"text": text + "!"}))

    assert (client.get(asked["call"]).status, runs(text), runs(text + "!")) == ("denied", 0, 0)
    assert "edited arguments were not used" in model.tool_results()[0]


def test_in_one_tool_node_an_answer_must_name_its_call(shared_platform, text, runs):
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command

    from exulu_client.langgraph import atools

    uses = [{"name": "refund", "args": {"text": text + each}, "id": each} for each in "ab"]
    config = {"configurable": {"thread_id": text}}

    async def run():
        async with AsyncClient(shared_platform.url, shared_platform.tokens["ada"]) as client:
            builder = StateGraph(MessagesState).add_node("tools", ToolNode(await atools(client, "support")))
            graph = builder.add_edge(START, "tools").compile(checkpointer=InMemorySaver())
            await graph.ainvoke({"messages": [AIMessage("", tool_calls=uses)]}, config)
            asked = (await graph.ainvoke(Command(resume=True), config))["__interrupt__"][0].value
            assert (asked["must_be_named"], runs(text + "a"), runs(text + "b")) == (True, 0, 0)
            await graph.ainvoke(Command(resume={"call": asked["call"], "approve": True}), config)
            return await client.wait(asked["call"])

    assert (asyncio.run(run()).status, runs(text + "a") + runs(text + "b")) == ("succeeded", 1)


def test_the_manuals_langgraph_agent_pauses_and_resumes_in_a_new_process(shared_platform, model, tmp_path, text, runs):
    example = CHECKOUT / "examples" / "langgraph_agent.py"
    env = {"EXULU_URL": shared_platform.url, "EXULU_TOKEN": shared_platform.tokens["ada"], "OPENAI_API_KEY": "any"}
    env |= {"OPENAI_BASE_URL": model.url, "PYTHONPATH": str(CHECKOUT / "client")}
    model.script = [[Use("refund", {"text": text}), Use("take_back", {"text": text, "refunds": "ab"})]]

    def run(said):
        options = {"cwd": tmp_path, "env": clean_environment() | env, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, example, said], timeout=120, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def asked(said):
        return sorted(each["inputs"]["text"] for each in ast.literal_eval(run(said)))

    assert (asked("Refund it."), runs(text)) == ([text, text + "a"], 0)
    assert (asked("yes"), run("no"), runs(text)) == ([text + "b"], "succeeded denied\n", 1)
    [shown] = [block for block in blocks("docs/guides/agent-frameworks.md", "python") if "create_agent" in block]
    assert (example.read_text().endswith(shown), len(shown.splitlines()) < 10) == (True, True)


def test_the_manuals_other_examples(client, model, text, runs):
    import agents
    import openai
    import pydantic_ai
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def run(marker, names):
        [source] = [block for block in blocks("docs/guides/agent-frameworks.md", "python") if marker in block]
        code = compile(
            source.replace("agent.run_sync(", "await agent.run("), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        )
        model.script = [Use("refund", {"text": text}), "Done."]
        await eval(code, {**names, "client": client})

    async def both():
        async with openai.AsyncOpenAI(base_url=model.url, api_key="any") as provider:
            scripted = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=provider))
            names = {"Agent": pydantic_ai.Agent, "DeferredToolRequests": pydantic_ai.DeferredToolRequests}
            await run("ExuluTools", {**names, "model": scripted})
            agents.set_tracing_disabled(True)
            agent = functools.partial(agents.Agent, model=agents.OpenAIChatCompletionsModel("scripted", provider))
            await run("Runner", {"Agent": agent, "Runner": agents.Runner})

    asyncio.run(both())

    assert runs(text) == 2


def test_a_rule_holds_a_call_and_a_yes_counts_only_for_the_inputs_that_were_shown(
    program, model, client, reviewer, text, runs
):
    model.script = [Use("credit", {"text": "too much"}), Use("credit", {"text": text}), "Done."]
    [asked] = program.start()
    assert "Never that much." in model.tool_results()[0]
    assert (asked["action"]["reasons"], asked["action"]["approvals"]["needed"]) == (["Credits are checked."], 1)

    client.approve(asked["call"])
    reviewer.approve(asked["call"], changes={"text": f"{text}!"})
    assert reviewer.get(asked["call"]).action.approver == "user"
    again = program.resume(True)

    assert runs(f"{text}!") == 0
    if again:  # The OpenAI Agents SDK asks only once, and its model is told that the call waits.
        assert (again[0]["inputs"], again[0]["edits"]) == ({"text": f"{text}!"}, 1)
        assert program.resume(True) == []
        assert (runs(text), runs(f"{text}!")) == (0, 1)
    assert "An approver has corrected" in model.tool_results()[-1]
