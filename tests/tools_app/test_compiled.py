import pytest
from django.db import models

from tools_app.models import AgentTool, Call
from tools_app.runtime import compiled


def test_a_compiled_statement_reads_and_writes_as_the_orm_does(api, ada, offer):
    api.call(offer(lambda: {"é": 1.5}, id="echo"), items=["%s"])
    calls = Call.objects.select_related("user__exulu_owner", "reviewer_group")
    by_name = compiled.Select(calls.filter(username=compiled.Placeholder("name", models.CharField())))

    ours, theirs = by_name.first(name="ada"), calls.get()

    assert [getattr(ours, field.attname) for field in Call._meta.fields] == list(Call.objects.values_list().get())
    assert (ours.user.date_joined, ours.reviewer_group, ours.context_items) == (theirs.user.date_joined, None, ["%s"])
    assert by_name.first(name="' OR 1=1 --") is None


@pytest.mark.parametrize("model", [Call, AgentTool])
def test_an_instance_is_what_the_constructor_would_make(model):
    one, other = (compiled.instance(model, agent_id="support") for _ in range(2))
    usual = model(agent_id="support")

    for name in (field.attname for field in model._meta.concrete_fields):
        assert getattr(one, name) == getattr(usual, name) or name in ("id", "created_at"), name
        assert not isinstance(getattr(one, name), dict | list) or getattr(one, name) is not getattr(other, name)
    assert model is AgentTool or one.pk != other.pk
