import json

from tests.support.model import Use
from tests.tools_app.search.conftest import TEXT, operation, shop
from tools_app.chat.model import searching
from tools_app.models import Agent, AgentTool, Call

SEARCH = Use("search-tools", {"query": "create an order", "limit": 2})
ORDER = Use("shop_createOrder", {"sku": "A1"})


def offered(request):
    return {each["function"]["name"]: each["function"]["parameters"] for each in request["tools"]}


def ask_first(**more):
    AgentTool.objects.filter(tool_id="shop_createOrder").update(approval="user", fixed={"owner": "acme"}, **more)


def test_past_the_limit_a_model_finds_a_tool_and_calls_it_after_approval(connect, chat, model, service):
    connect(shop(filler=124))
    ask_first()
    model.script = [SEARCH, ORDER, "Ordered."]

    chat.say("Order A1")
    assert list(offered(model.requests[0])) == ["search-tools"]
    assert json.loads(model.tool_results()[0])["tools"][0]["name"] == "shop_createOrder"
    assert list(offered(model.requests[1])["shop_createOrder"]["properties"]) == ["sku"]
    assert (Call.objects.get().tool_id, service.received) == ("shop_createOrder", [])

    assert chat.answer(True) == "Ordered."
    assert (Call.objects.get().inputs, len(service.received)) == ({"sku": "A1", "owner": "acme"}, 1)
    assert offered(model.requests[2]) == offered(model.requests[1])
    assert "acme" not in json.dumps(model.requests[2]["messages"][-2])

    AgentTool.objects.filter(tool_id="shop_createOrder").update(enabled=False)
    Agent.objects.update(tool_search=True)
    model.script = [[ORDER, Use("search-tools", {"words": "order"})], "No."]
    chat.say("Again")
    assert "shop_createOrder" not in offered(model.requests[-1])
    assert "Find your tools with search-tools" in model.tool_results()[-2]
    assert "query: Say in a few words" in model.tool_results()[-1]

    Agent.objects.update(tool_search=False)
    chat.say("Hello")  # 128 are still switched on, which a provider takes.
    assert len(offered(model.requests[-1])) == 128


def test_an_agent_that_is_asked_searches_and_goes_on_after_approval(connect, chat, model, support, service):
    connect(shop())
    ask_first()
    buyer = Agent.objects.get()
    buyer.pk, buyer.tool_search = "buyer", True
    buyer.save()
    AgentTool.objects.update(agent=buyer)
    support.tools.create(tool_id="ask_buyer", enabled=True)
    label = Use("search-tools", {"query": "shop_op17"})
    model.script = [Use("ask_buyer", {"message": "Order A1"}), SEARCH, [ORDER, label], "Ordered.", "Done."]

    chat.say("Order A1")
    assert chat.answer(True) == "Done."
    assert {"search-tools", "shop_createOrder", "shop_op17"} <= offered(model.requests[3]).keys()
    assert len(service.received) == 1


def test_what_a_model_is_offered_stays_bounded(connect, chat, model):
    inputs = {f"field{n}": {**TEXT, "description": "Words. " * 40} for n in range(80)}
    paths = {f"/big/{n}": {"get": operation(f"big{n}", f"Big {n} group{n // 10}", **inputs)} for n in range(30)}
    connect({**shop(), "paths": paths})
    Agent.objects.update(tool_search=True)
    model.script = [[Use("search-tools", {"query": f"group{n}", "limit": 99}) for n in range(3)], "Found."]

    assert chat.say("Look") == "Found."
    tools = offered(model.requests[1])
    assert len(json.dumps(tools, separators=(",", ":"))) < searching.ALL_CHARS + 2000
    assert len(tools["shop_big0"]["properties"]) == 80
