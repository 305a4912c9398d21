import json

import pytest

from tests.tools_app.search.conftest import operation, shop
from tools_app.catalog import imported
from tools_app.models import Agent, AgentTool, Source, Suspension
from tools_app.setup import duplicating, manifest
from tools_app.setup.sources import accepting, syncing


@pytest.fixture
def find(api):
    def find(q, **more):
        reply = api.get("/agents/support/tools", q=q, **more)
        assert reply.status_code == 200, reply.content
        return [each.get("id") or each["function"]["name"] for each in reply.json()["results"]]

    return find


def test_ordinary_words_find_the_right_tool_first(connect, find, offer):
    connect(shop())
    offer(lambda: "", id="vatRate", description="Gives the tax that a café charges.")
    offer(lambda: "", id="weather", description="查询天气预报")
    offer(lambda: "", id="new_year", description="Makes a new calendar.")
    best = {
        "cancel an order": "shop_cancelOrder",  # The policies say so five times, but not in their name.
        "cancelling orders": "shop_cancelOrder",
        "remove an order": "shop_cancelOrder",
        "open a new order": "shop_createOrder",
        "make a new order": "shop_createOrder",
        "which orders are there?": "shop_listOrders",
        "look up the policies": "shop_policies",
        "shipping label": "shop_op17",
        "policy": "shop_policies",
        "refunds": "shop_policies",
        "VAT rates": "vatRate",
        "cafe taxes": "vatRate",
        "天气": "weather",
        "shop_listOrders": "shop_listOrders",
    }
    assert {query: find(query)[0] for query in best} == best
    assert find("cancel an order", limit=1, dialect="openai") == ["shop_cancelOrder"]
    assert find("tax orders", category="shop", search="create") == ["shop_createOrder"]
    assert find("zebra") == []


def test_a_query_is_only_text(connect, find, api):
    connect(shop())
    for query in ('"label', "label*", "NOT label", "title:label", "label'; --", "(label %", "-label \\"):
        assert find(query)[0] == "shop_op17"
    assert find("*") == []
    assert len(find(" ")) == 5
    for bad in ({"q": "a\0"}, {"q": "a" * 256}, {"q": "a", "limit": 0}):
        assert api.get("/agents/support/tools", **bad).status_code == 400


def test_a_search_follows_switches_descriptions_and_syncs(connect, find):
    connect(shop())
    assert find("refund") == ["shop_policies"]
    AgentTool.objects.filter(tool_id="shop_policies").update(description="Our small print.")
    assert (find("refund"), find("small print")[0]) == ([], "shop_policies")

    AgentTool.objects.filter(tool_id="shop_cancelOrder").update(enabled=False)
    Suspension.objects.create(tool_id="shop_listOrders")
    assert find("list or cancel orders", limit=1) == ["shop_createOrder"]

    changed = shop()
    changed["paths"]["/orders"]["post"] = operation("createOrder", "Buy a zebra")
    connect(changed)
    syncing.sync(source := Source.objects.get())
    assert find("zebra") == []
    accepting.accept(source)
    assert find("zebra") == ["shop_createOrder"]


def test_a_search_builds_only_its_best_hits(connect, find, django_assert_max_num_queries):
    connect(shop(filler=200))
    imported._built.clear()
    with django_assert_max_num_queries(12):
        assert len(find("filler", limit=3)) == 3
    assert len(imported._built) == 3


def test_tools_of_other_groups_are_neither_found_nor_in_the_way(connect, find, ada, finance):
    connect(shop(filler=400))
    AgentTool.objects.filter(tool_id__contains="filler").update(enabled=False)
    query = "filler: cancel policies for orders"
    alone = find(query)

    AgentTool.objects.filter(tool_id__contains="filler").update(enabled=True, groups=[finance.pk])
    assert (find("filler"), find("shop_filler7"), find(query)) == ([], find("shop_filler0"), alone)
    ada.groups.add(finance)
    assert find("filler 7")[0] == "shop_filler7"


def test_a_pattern_changes_many_tools_as_one_change_in_a_few_statements(connect, django_assert_max_num_queries):
    connect(shop(filler=200))
    for approval, kind in ("user", "+"), ("never", "~"):
        agent = {"tool_search": True, "tools": {"shop_*": {"enabled": True, "approval": approval}}}
        with django_assert_max_num_queries(85):  # Most of them describe the sections, before and after.
            manifest.apply(json.dumps({"agents": {"buyer": agent}}))
        records = AgentTool.history.filter(agent="buyer", history_type=kind, approval=approval)
        assert set(records.values_list("id")) == set(
            AgentTool.objects.filter(agent="buyer", approval=approval).values_list("id")
        )
        assert (len(records), len({(each.history_date, each.change_id) for each in records})) == (205, 1)

    exported = manifest.export()
    assert manifest.apply(exported) == []
    Agent.objects.update(tool_search=False)
    assert manifest.apply(exported) == ["~ agents.buyer.tool_search: false -> true"]
    assert Agent.history.filter(id="buyer").latest().tool_search


def test_a_copy_of_an_agent_searches_too(support, admin_user):
    support.tool_search = True
    duplicating.duplicate(support, agent_id="copy", name="Copy", by=admin_user)
    assert Agent.objects.get(pk="copy").tool_search
