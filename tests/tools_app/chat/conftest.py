import pytest

from tests.support.chat import Chat, user_message
from tests.support.model import Model, Use
from tests.support.waiting import wait_for
from tools_app.calls.running import pool
from tools_app.chat import turns, upkeep
from tools_app.models import Agent, AgentTool


@pytest.fixture
def model(support, variable):
    with Model() as model:
        Agent.objects.update(
            model_provider="openai-compatible",
            model_name="scripted",
            model_base_url=model.url,
            model_key=variable("model_key", "sk-model-key"),
            instructions="Be brief.",
        )
        yield model


@pytest.fixture
def chat_of(model):
    return Chat


@pytest.fixture
def chat(api, model):
    return Chat(api)


@pytest.fixture
def paid(offer, finance):
    paid = []

    @offer(needs_approval=True, row={"reviewer_group": finance})
    def pay(amount: int = 1):
        paid.append(amount)
        return f"Paid {amount}."

    return paid


@pytest.fixture
def billing(model, support, paid):
    """`support` may ask `billing`, which alone has the tool `pay`."""
    billing = Agent.objects.get()
    billing.pk = "billing"
    billing.save()
    AgentTool.objects.update(agent=billing)
    support.tools.create(tool_id="ask_billing", enabled=True)
    return billing


@pytest.fixture
def refunded(offer):
    """A tool that writes, and needs no approval."""
    refunded = []

    @offer
    def refund(amount: float, currency: str = "EUR"):
        refunded.append(amount)
        return f"Refund {len(refunded)}."

    return refunded


@pytest.fixture
def reviewed(chat, model, paid):
    """The model has asked for a payment that waits for a reviewer. Gives the call."""
    AgentTool.objects.update(approval="reviewer")
    model.script = [Use("pay", {"amount": 5})]
    chat.say("Pay")
    return {"id": chat.action["call_id"]}


def settle():
    """Does what the sweepers would, until nothing is left to do."""
    while True:
        wait_for(lambda: pool.is_idle() and turns.is_idle())
        if not upkeep.sweep():
            return


def begin(chat, text, until="text-delta"):
    """Sends a message, and leaves once a chunk of that type has come, as a closed tab does."""
    chat.messages.append(user_message(text))
    reply = chat.post()
    next(chunk for chunk in chat.read(reply) if chunk and chunk["type"] == until)
    reply.close()
