"""Each dialect, as the listing gives it, against its provider's own SDK."""

import datetime
import enum
import json
import uuid
from typing import Annotated, Any, Literal

import botocore.session
import botocore.validate
import jsonschema
import pytest
from django.core import checks
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, RootModel, TypeAdapter, create_model

from tests.support.api import problem
from tools_app import ExuluTool
from tools_app.definition import dialects
from tools_app.definition.schema import map_children

EXPORTS = [(name, strict) for name in dialects.DIALECTS for strict in (False, True)]
STRICT = [name for name, dialect in dialects.DIALECTS.items() if dialect.strict]


class Size(enum.Enum):
    SMALL, LARGE = "small", "large"


class Address(BaseModel):
    title: str  # Named like a keyword.
    floor: int = 0


class Order(BaseModel):
    count: int = Field(gt=0, le=9, description="How many.")
    kind: Literal["x"]
    note: str | None = None
    size: Size = Size.SMALL
    to: list[Address] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    breed: str


class Tree(BaseModel):
    children: list["Tree"] = []


Pet = RootModel[Annotated[Cat | Dog, Field(discriminator="kind")]]
Foreign = create_model("Foreign", size=(int, Field(alias="größe")))
LOOSE = {
    "recursive": Tree,
    "free_form": create_model("FreeForm", value=dict[str, int]),
    "untyped": create_model("Untyped", value=Any),
    "mixed": create_model("Mixed", value=Literal[1, "a"]),
    "pair": create_model("Pair", value=tuple[int, str]),
    "foreign_cycle": {"properties": {"next": {"$ref": "#"}}, "required": ["next", "next"]},
    "foreign_open": {"properties": {"settings": {"type": "object", "properties": {}}}},
    "foreign_boolean": {"properties": {"anything": True, "nothing": False}},
}


def tool_of(model, tool_id="tool"):
    return ExuluTool(
        id=tool_id, name=tool_id, description="A tool.", input_schema=model, needs_approval=False, execute=lambda x: x
    )


def listed(api, dialect, strict=False):
    return api.get("/agents/support/tools", dialect=dialect, strict=strict).json()


def unwrapped(definition):
    """A definition of any dialect as its name, whether it is strict, and its schema."""
    inner = definition.get("function") or definition.get("toolSpec") or definition
    [schema] = [value for value in inner.values() if isinstance(value, dict)]
    return inner["name"], inner.get("strict", False), schema.get("json", schema)


def nodes(schema):
    found = [schema]
    map_children(schema, lambda child: found.extend(nodes(child)))
    return found


def check_with_the_sdk(dialect, definitions):
    # Late, since each takes a while to load.
    if dialect == "bedrock":
        converse = botocore.session.Session().get_service_model("bedrock-runtime").operation_model("Converse")
        request = {"modelId": "any", "toolConfig": {"tools": definitions}}
        botocore.validate.validate_parameters(request, converse.input_shape)
    elif dialect == "gemini":
        from google.genai.types import Tool

        parsed = Tool.model_validate({"functionDeclarations": definitions})
        assert parsed.model_dump(by_alias=True, exclude_none=True) == {"functionDeclarations": definitions}
    else:
        if dialect == "anthropic":
            from anthropic.types import ToolParam as Shape
        elif dialect == "openai":
            from openai.types.chat import ChatCompletionFunctionToolParam as Shape
        else:
            from openai.types.responses import FunctionToolParam as Shape
        # A key that the type doesn't know would be dropped.
        parsed = TypeAdapter(list[Shape]).validate_python(definitions)
        assert json.loads(json.dumps(parsed, default=list)) == definitions


def test_the_providers_sdks_take_each_dialect_untouched(api, offer):
    models = {"order": Order, "pet": Pet, "nothing": None, "described": Address.model_json_schema(), **LOOSE}
    for tool_id, model in models.items():
        offer(tool_of(model, tool_id))

    for dialect, strict in EXPORTS:
        definitions = listed(api, dialect, strict)["results"]

        check_with_the_sdk(dialect, definitions)
        assert {name: is_strict for name, is_strict, _ in map(unwrapped, definitions)} == {
            name: strict and dialect in STRICT and name not in LOOSE for name in models
        }
        for _, _, schema in map(unwrapped, definitions):
            jsonschema.Draft202012Validator.check_schema(schema)
            assert (schema["type"], "anyOf" in schema) == ("object", False)
            for node in nodes(schema):
                assert not {"$ref", "$defs", "oneOf", "const", "discriminator"} & set(node)
                assert node.get("type") != "array" or "items" in node


@pytest.mark.parametrize("model", [Order, Pet], ids=["nested", "union"])
def test_the_sdks_own_strict_transforms_find_nothing_to_change(model):
    from anthropic import transform_schema
    from openai.lib._pydantic import _ensure_strict_json_schema

    def exported(dialect):
        return json.loads(json.dumps(export(tool_of(model), dialect, True)))

    assert _ensure_strict_json_schema(copy := exported("openai"), path=(), root=copy) == exported("openai")
    for ours, theirs in zip(nodes(exported("anthropic")), nodes(transform_schema(exported("anthropic"))), strict=True):
        assert set(ours) | {"type"} == set(theirs) | {"type"}  # It leaves out an enum's type.
        assert ours.get("description") == theirs.get("description")  # Where it would put what it drops.


def test_optional_fields_and_literals_take_each_dialects_form(api, offer):
    offer(tool_of(Order))

    for dialect, strict in EXPORTS:
        _, _, schema = unwrapped(listed(api, dialect, strict)["results"][0])

        fields = schema["properties"]
        assert fields["kind"] == {"type": "string", "enum": ["x"]}
        assert fields["note"]["anyOf"] == [{"type": "string"}, {"type": "null"}]
        assert schema["required"] == (list(fields) if strict and "openai" in dialect else ["count", "kind"])
        assert any("title" in node.get("properties", ()) for node in nodes(schema))


def test_a_dropped_constraint_is_told_to_the_model_and_still_enforced(api, offer):
    tool = offer(tool_of(Order))

    _, _, schema = unwrapped(listed(api, "anthropic", strict=True)["results"][0])

    assert schema["properties"]["count"] == {
        "type": "integer",
        "description": "How many. (exclusiveMinimum: 0, maximum: 9)",
    }
    assert problem(api.execute(tool, {"count": 10, "kind": "x"})) == (422, "invalid_inputs")


def test_a_strict_call_of_a_union_runs_with_its_nulls(api, offer):
    call = api.call(offer(tool_of(Pet)), '{"kind": "cat", "lives": null, "breed": null}')

    assert json.loads(call["result"]) == {"kind": "cat", "lives": 9}


def test_a_unions_members_are_told_apart_by_their_types(api, offer):
    tool = offer(tool_of(RootModel[create_model("Number", code=int) | create_model("Text", code=str)]))

    assert [json.loads(api.call(tool, {"code": code})["result"])["code"] for code in (7, "7")] == [7, "7"]


@pytest.mark.parametrize(
    ("fields", "fit"),
    [
        ({"a": int}, 20),
        (dict.fromkeys("abcde", (int, 0)), 4),
        (dict.fromkeys("abcde", int | str), 3),
    ],
    ids=["tools", "optional fields", "unions"],
)
def test_tools_past_a_requests_strict_allowance_are_given_plain(fields, fit):
    tools = [(tool_of(create_model("Fields", **fields), f"tool_{number}"), "A tool.") for number in range(22)]

    for dialect in "anthropic", "bedrock":
        definitions, _ = dialects.translate(tools, dialect, strict=True)

        assert [unwrapped(each)[1] for each in definitions] == [True] * fit + [False] * (22 - fit)


def test_an_unknown_dialect_lists_the_known_ones(api, support):
    reply = api.get("/agents/support/tools", dialect="klingon")

    assert problem(reply) == (400, "malformed")
    assert all(f"'{name}'" in reply.json()["detail"] for name in dialects.DIALECTS)


def test_a_tool_that_a_dialect_cannot_express_spoils_no_other(api, offer):
    offer(tool_of(Foreign, "foreign"))
    offer(tool_of(Order, "order"))

    for dialect, strict in EXPORTS:
        reply, refuses = listed(api, dialect, strict), dialect in ("anthropic", "bedrock")

        assert [unwrapped(each)[0] for each in reply["results"]] == (["order"] if refuses else ["foreign", "order"])
        assert ("größe" in reply.get("omitted", {}).get("foreign", "")) is refuses


def test_system_checks_name_the_tool_the_dialect_and_the_reason(register):
    register(tool_of(Foreign, "foreign"))
    register(tool_of(Tree, "tree"))

    def found(check_id, **options):
        return [f"{each.msg} {each.hint}" for each in checks.run_checks(**options) if each.id == check_id]

    left_out, loose = found("tools_app.W005"), found("tools_app.I001", include_deployment_checks=True)

    assert [all(word in each for word in ("'foreign'", "größe")) for each in left_out] == [True, True]
    assert ("anthropic" in left_out[0], "bedrock" in left_out[1]) == (True, True)
    assert ["recursive" in each for each in loose if "'tree'" in each] == [True] * len(STRICT)
    assert found("tools_app.I001") == []


# Random models, and random inputs that are valid for their exports.

unshrunk = settings(max_examples=60, phases=[Phase.generate])  # Shrinking a model takes minutes.

SCALARS = [int, float, str, bool, Size, Literal["x"], Literal[1, 2], datetime.date, uuid.UUID]


def models_of(types):
    fields = st.dictionaries(
        st.sampled_from(["a", "b", "title", "type"]), st.tuples(types, st.sampled_from([..., None]))
    )
    return fields.map(lambda fields: create_model("Model", **fields))


TYPES = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: st.one_of(
        models_of(inner),
        inner.map(lambda each: list[each]),
        inner.map(lambda each: each | None),
        inner.map(lambda each: dict[str, each]),
        st.tuples(inner, inner).map(lambda pair: pair[0] | pair[1]),
        st.tuples(inner, inner).map(lambda pair: tuple[pair]),
    ),
    max_leaves=5,
)


def export(tool, dialect, strict):
    [definition], _ = dialects.translate([(tool, "A tool.")], dialect, strict=strict)
    return unwrapped(definition)[2]


def values_of(schema):
    if "anyOf" in schema:
        return st.one_of(map(values_of, schema["anyOf"]))
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if "prefixItems" in schema:
        return st.tuples(*map(values_of, schema["prefixItems"])).map(list)
    if "items" in schema:
        return st.lists(values_of(schema["items"]), max_size=2)
    if "properties" in schema:
        fields = {name: values_of(each) for name, each in schema["properties"].items()}
        required = {name: fields.pop(name) for name in schema.get("required", ())}
        return st.fixed_dictionaries(required, optional=fields)
    if schema["type"] == "object":
        return st.dictionaries(st.sampled_from("abc"), values_of(schema["additionalProperties"]), max_size=2)
    told = f"{schema.get('format')} {schema.get('description')}"  # A format may have moved into the description.
    if "date" in told or "uuid" in told:
        return (st.dates() if "date" in told else st.uuids()).map(str)
    return {
        "string": st.sampled_from(["", "é", "5", "null", '{"a": 1}']),
        "integer": st.integers(-(2**53), 2**53),
        "number": st.floats(allow_nan=False, allow_infinity=False),
        "boolean": st.booleans(),
        "null": st.none(),
    }[schema["type"]]


def assert_understood(sent, model, schema):
    jsonschema.validate(sent, schema)
    assert isinstance(tool_of(model).parse(json.dumps(sent)), model)


@unshrunk
@given(models_of(TYPES), st.data())
def test_inputs_valid_for_an_export_are_understood(model, data):
    tool = tool_of(model)
    for dialect, strict in ("openai", False), ("openai", True), ("anthropic", True), ("gemini", False):
        schema = export(tool, dialect, strict)

        assert_understood(data.draw(values_of(schema)), model, schema)


@unshrunk
@given(models_of(TYPES), models_of(TYPES), st.sampled_from(EXPORTS), st.data())
def test_inputs_for_one_member_of_a_root_union_are_understood(first, second, form, data):
    union = RootModel[first | second]
    schema = export(tool_of(union), *form)
    is_strict = schema != export(tool_of(union), form[0], False)
    meant = data.draw(values_of(export(tool_of(first), form[0], is_strict)))

    sent = dict.fromkeys(schema["required"]) | meant

    assert_understood(sent, union, schema)


def test_a_list_that_the_provider_would_refuse_comes_with_a_warning(api, offer):
    assert "empty list" in listed(api, "bedrock")["warnings"][0]

    for number in range(128):
        offer(tool_of(None, f"tool_{number}"))
    assert "warnings" not in listed(api, "openai")

    offer(tool_of(None, "one_more"))
    assert "128 tools at most" in listed(api, "openai")["warnings"][0]
    assert "warnings" not in listed(api, "bedrock")
    assert dialects.warnings(512, "gemini") == []
    assert "512 tools at most" in dialects.warnings(513, "gemini")[0]


@pytest.mark.parametrize(("count", "width", "is_strict"), [(1000, 4, True), (1001, 4, False), (251, 60, False)])
def test_an_enum_over_openais_limits_is_not_strict(count, width, is_strict):
    tool = tool_of(create_model("Codes", code=Literal[*(str(number).zfill(width) for number in range(count))]))

    [definition], _ = dialects.translate([(tool, "A tool.")], "openai", strict=True)

    assert unwrapped(definition)[1] is is_strict
    assert (dialects.strict_obstacle(tool, "openai") is None) is is_strict
