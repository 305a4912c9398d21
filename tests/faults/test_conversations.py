"""Any process may take a turn up, a worker too. So the model goes by each request, and not by a script in order."""

import json
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.chat import texts, user_message
from tests.support.events import read_events
from tests.support.model import Model, Pause, Use
from tests.support.waiting import wait_for

PATH = "/api/v1/agents/talker/chat"


@pytest.fixture(scope="module")
def model(shared_cluster):
    with Model() as model:
        settings = {"provider": "openai-compatible", "name": "scripted", "base_url": model.url}
        agent = {"open_to_all": True, "model": settings, "tools": {"work": {"enabled": True}}}
        shared_cluster.deployment.apply(json.dumps({"agents": {"talker": agent}}))
        yield model


class Conversation:
    """The model answers "pay" by calling `work`. It pauses in the middle of every answer, until `go_on`."""

    def __init__(self, cluster, model):
        self.cluster, self.id = cluster, uuid.uuid4().hex
        self.ledger, self.pause = cluster.ledger(), Pause()
        self.go_on = self.pause.go_on.set
        model.otherwise = self._reply

    def _reply(self, request):
        last = request["messages"][-1]
        if last["role"] == "tool":
            return ["Paid, ", self.pause, "I hope."]
        if last["content"] == "pay":
            return Use("work", {"name": self.ledger.name})
        return ["You said ", self.pause, last["content"]]

    @contextmanager
    def sending(self, client, message, **body):
        with client.stream("POST", PATH, json={"id": self.id, "messages": [message], **body}) as reply:
            yield chunks_of(reply)

    def send(self, client, message, **body):
        with self.sending(client, message, **body) as chunks:
            return words(chunks)

    def stored(self):
        return self.cluster.second.get(f"{PATH}/{self.id}").json()

    def wait_until_stored(self, text):
        wait_for(lambda: texts(self.stored()["messages"])[-1] == text, what=f"{text!r} to be stored")

    def at_rest(self):
        wait_for(lambda: self.stored()["status"] == "idle", what="the conversation to come to rest")
        return self.stored()["messages"]


def chunks_of(reply):
    events = read_events(reply.raise_for_status().iter_lines())
    return (event["data"] for event in events if isinstance(event.get("data"), dict))


def words(chunks):
    return "".join(chunk["delta"] for chunk in chunks if chunk["type"] == "text-delta")


def first_words(chunks):
    return next(chunk["delta"] for chunk in chunks if chunk["type"] == "text-delta")


def calls_in(message):
    return [part["data"] for part in message["parts"] if part["type"] == "data-call"]


@pytest.fixture
def chat(cluster, model):
    """A first turn imports the SDKs, which can outlast the short heartbeat here. So each web process has had one."""
    warm_up = Conversation(cluster, model)
    warm_up.go_on()
    with ThreadPoolExecutor(2) as tabs:
        list(tabs.map(lambda client: warm_up.send(client, user_message("hello")), [cluster.first, cluster.second]))
    chat = Conversation(cluster, model)
    yield chat
    chat.go_on()
    chat.ledger.open()


def test_message_posted_to_both_processes_at_once_makes_one_turn(cluster, chat):
    message = user_message("pay")
    chat.ledger.open()
    chat.go_on()

    with ThreadPoolExecutor(4) as tabs:
        heard = list(tabs.map(lambda client: chat.send(client, message), [cluster.first, cluster.second] * 2))

    assert heard == ["Paid, I hope."] * 4
    assert (texts(chat.at_rest()), chat.ledger.runs) == (["pay", "Paid, I hope."], 1)


def test_tabs_that_write_at_once_each_get_their_own_answer(cluster, chat):
    said = [f"message {number}" for number in range(6)]
    chat.go_on()

    with ThreadPoolExecutor(len(said)) as tabs:
        heard = list(tabs.map(chat.send, [cluster.first, cluster.second] * 3, map(user_message, said)))

    assert heard == [f"You said {each}" for each in said]
    stored = texts(chat.at_rest())
    assert sorted(zip(stored[::2], stored[1::2], strict=True)) == list(zip(said, heard, strict=True))


def test_stop_sent_to_the_other_process_ends_the_turn_and_keeps_its_words(cluster, chat):
    with chat.sending(cluster.first, user_message("hello")) as chunks:
        assert first_words(chunks) == "You said "

        assert cluster.second.post(f"{PATH}/{chat.id}/stop").json()["status"] == "idle"

        assert list(chunks)[-1]["messageMetadata"]["status"] == "stopped"
    chat.go_on()
    assert chat.send(cluster.second, user_message("more")) == "You said more"
    assert texts(chat.at_rest()) == ["hello", "You said ", "more", "You said more"]


def test_answer_of_a_killed_process_goes_on_in_another_and_pays_once(cluster, chat):
    message = user_message("pay")
    chat.ledger.open()
    with chat.sending(cluster.first, message):
        chat.wait_until_stored("Paid, ")
    with cluster.second.stream("GET", f"{PATH}/{chat.id}/stream") as reply:
        resumed = chunks_of(reply)
        assert first_words(resumed) == "Paid, "

        cluster.webs[0].kill()
        chat.go_on()

        rest = list(resumed)

    assert words(rest).endswith("I hope.")
    assert rest[-1]["finishReason"] == "stop"
    _, answer = chat.at_rest()
    assert chat.send(cluster.second, message) == "Paid, I hope."
    assert chat.send(cluster.second, message, trigger="regenerate-message") == "Paid, I hope."
    _, regenerated = chat.at_rest()
    assert texts([answer, regenerated]) == ["Paid, I hope."] * 2
    assert regenerated["id"] != answer["id"]
    assert (calls_in(regenerated), chat.ledger.runs) == (calls_in(answer), 1)


@pytest.mark.parametrize("trigger", ["submit-message", "regenerate-message"])
def test_call_of_a_killed_process_is_not_made_again_when_the_client_tries_again(cluster, chat, trigger):
    message = user_message("pay")
    with chat.sending(cluster.first, message):
        cluster.runner_of(chat.ledger).kill()
    chat.ledger.open()
    chat.go_on()

    assert chat.send(cluster.second, message, trigger=trigger) == "Paid, I hope."

    _, answer = chat.at_rest()
    [call] = calls_in(answer)
    assert (cluster.outcome(call["call_id"]), chat.ledger.runs) == ("interrupted", 1)


def test_stopping_process_hands_its_answer_over_and_tells_its_client(cluster, chat):
    chat.ledger.open()
    with chat.sending(cluster.first, user_message("pay")) as chunks:
        assert first_words(chunks) == "Paid, "

        cluster.webs[0].signal(signal.SIGTERM)

        [error] = (chunk for chunk in chunks if chunk["type"] == "error")
    assert "restarting" in error["errorText"]
    assert cluster.webs[0].wait() == 0
    chat.go_on()
    assert (texts(chat.at_rest()), chat.ledger.runs) == (["pay", "Paid, I hope."], 1)
