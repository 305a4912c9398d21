"""One agent asks another, whose conversation is stored while it waits."""

from tests.support.model import Use
from tests.tools_app.chat.conftest import billing, model, paid  # noqa: F401 (fixtures)
from tests.tools_app.shaping.conftest import ALL, CARD, EMAIL
from tools_app.models import AgentTool, Call


def test_its_memory_is_redacted_and_its_model_cannot_pass_a_mark_off_as_real(api, model, billing, register, kept):  # noqa: F811
    sent = []
    register(lambda: f"Write to {EMAIL}", id="look")

    @register
    def send(to: str):
        sent.append(to)

    billing.tools.create(tool_id="look", enabled=True, result={"redact": ["email"]})
    billing.tools.create(tool_id="send", enabled=True)
    AgentTool.objects.filter(tool_id="ask_billing").update(result={"redact": ALL})
    model.script = [Use("look", {}), [f"Charge {CARD}", Use("pay", {})], Use("send", {"to": "[redacted-email]"})]

    call = api.call("ask_billing", {"message": f"Charge {CARD}"})
    memory = str(Call.objects.get(pk=call["id"]).memory)
    api.decide("approve", {"id": call["action"]["call"]})

    assert "in which something was redacted" in api.read(call, wait=30)["result"]
    assert ("Charge [redacted-card]" in memory, CARD in memory, EMAIL in kept(), sent) == (True, False, False, [])
