import pytest
import yaml

from tools_app.models import Agent, Skill
from tools_app.setup import manifest

pytestmark = pytest.mark.usefixtures("rows")

SET_UP = """\
agents:
  front:
    instructions: |
      Be brief.
    step_limit: 4
    model: {provider: openai-compatible, name: small, base_url: "http://127.0.0.1:1/v1", api_key: model_key}
    skills: [returns]
    tools:
      ask_back__office: {enabled: true}
  back-office:
    model: {provider: openai, name: large}
skills:
  returns: {description: For returns., instructions: Ask for the order.}
variables:
  model_key: {value: sk-12345678}
"""


def model_of_front():
    return Agent.objects.values_list("model_provider", "model_name", "model_base_url", "model_key__name").get(
        pk="front"
    )


def test_models_skills_and_agents_as_tools_are_set_up_in_any_order():
    manifest.apply(SET_UP)

    front = Agent.objects.get(pk="front")
    assert model_of_front() == ("openai-compatible", "small", "http://127.0.0.1:1/v1", "model_key")
    assert (front.instructions, front.step_limit, front.skills.get().name) == ("Be brief.\n", 4, "returns")
    assert front.tools.get(enabled=True).tool_id == "ask_back__office"
    assert manifest.apply(SET_UP) == []


def test_their_export_changes_nothing_here_and_makes_the_same_elsewhere():
    manifest.apply(SET_UP)
    exported = manifest.export()
    assert manifest.apply(exported) == []
    Agent.objects.all().delete()
    Skill.objects.all().delete()

    manifest.apply(exported)

    assert manifest.export() == exported
    assert list(yaml.safe_load(exported)["agents"]["front"]["tools"]) == ["ask_back__office"]
    assert "sk-12345678" not in exported


def test_what_a_model_leaves_out_stays_and_null_removes():
    manifest.apply(SET_UP)

    assert manifest.apply("agents: {front: {model: {name: tiny}}}") == ['~ agents.front.model.name: "small" -> "tiny"']
    manifest.apply("agents: {front: {model: null, skills: []}}")

    assert model_of_front() == ("", "", "", None)
    assert [record.agents.count() for record in Skill.history.order_by("history_id")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("written", "instead", "said"),
    [
        ("provider: openai,", "provider: opnai,", "model.provider: Value 'opnai' is not a valid choice"),
        ("provider: openai,", "provider: openai-compatible,", "needs a base URL"),
        (", name: large", "", "needs the name of a model"),
        ("http://127.0.0.1:1", "http://ada:sk-12345678@127.0.0.1:1", "no password"),
        ("api_key: model_key", "api_key: sk-12345678", "must name a variable"),
        ("step_limit: 4", "step_limit: 2.5", "whole number"),
        ("step_limit: 4", "step_limit: 0", "step_limit: Ensure"),
        ("[returns]", "[retruns]", "Did you mean 'returns'?"),
        (", instructions: Ask for the order.", "", "instructions: This field cannot be blank"),
        ("ask_back__office", "ask_front", "can't ask itself"),
        ("{provider: openai, name: large}", "null", "unknown tool 'ask_back__office'"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(written, instead, said):
    with pytest.raises(manifest.ManifestError, match=r"^Line \d+") as raised:
        manifest.apply(SET_UP.replace(written, instead))

    assert said in str(raised.value)
    assert "sk-12345678" not in str(raised.value)
    assert (Agent.objects.count(), Skill.objects.count()) == (0, 0)
