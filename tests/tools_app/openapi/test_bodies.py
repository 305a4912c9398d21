"""A body may be whatever its document means, and goes out as that declares."""

import json

import pytest

from tests.support.api import problem
from tests.tools_app.openapi.conftest import TEXT, body, document, fields, one
from tests.tools_app.openapi.test_documents import read
from tests.tools_app.openapi.test_quirks import ref
from tests.tools_app.openapi.test_requests import BINARY, as_file

REFUSED = (422, "invalid_inputs")
YES_OR_NO = {"type": "boolean"}


def shown_body(schema, schemas, **top):
    content = one(requestBody=body(schema), top={"components": {"schemas": schemas}, **top})
    return read(content).tools["it"]["shown"]["properties"]["body"]


def forms(shown, tag="kind"):
    """For each alternative, the values of its tag and the names of its other fields."""
    found = []
    for each in shown.get("anyOf", [shown]):
        others = dict(each["properties"])
        values = others.pop(tag)
        found.append((values.get("enum") or values["examples"], list(others)))
    return found


def pets(**discriminator):
    return {
        "Pet": fields("kind", kind=TEXT, name=TEXT) | {"discriminator": {"propertyName": "kind", **discriminator}},
        "Cat": {"allOf": [ref("Pet"), fields(purrs=YES_OR_NO)]},
        "Dog": {"allOf": [ref("Pet"), fields(barks=YES_OR_NO)]},
        "Puppy": {"allOf": [ref("Dog"), fields(weeks={"type": "integer"})]},
    }


MAPPING = {"cat": "Cat", "dog": "#/components/schemas/Dog", "hound": "Dog", "puppy": "Puppy"}
FAMILY = [(["cat"], ["name", "purrs"]), (["dog", "hound"], ["name", "barks"]), (["puppy"], ["name", "barks", "weeks"])]


def test_a_parent_is_shown_and_checked_as_its_subtypes(connect, send, api):
    schemas = pets(mapping=MAPPING)
    connect(one(requestBody=body(ref("Pet")), top={"components": {"schemas": schemas}}))

    assert forms(shown_body(ref("Pet"), schemas)) == FAMILY
    assert forms(shown_body(ref("Cat"), schemas)) == FAMILY[:1]
    assert send({"body": {"kind": "puppy", "weeks": "9"}}).body == b'{"kind":"puppy","weeks":9}'
    for wrong in {"kind": "fish"}, {"kind": "cat", "purrs": "loudly"}:
        assert problem(api.execute("shop_it", {"body": wrong})) == REFUSED


def test_a_parent_may_also_list_its_subtypes_and_they_may_repeat_its_discriminator():
    schemas = pets(mapping=MAPPING)
    schemas["Cat"]["discriminator"] = schemas["Pet"]["discriminator"]
    schemas["Pet"]["oneOf"] = [ref("Cat"), ref("Dog")]
    assert forms(shown_body(ref("Pet"), schemas)) == FAMILY


def test_without_a_mapping_a_types_name_is_offered_but_not_demanded(connect, send):
    connect(one(requestBody=body(ref("Pet")), top={"components": {"schemas": pets()}}))

    assert [values for values, _ in forms(shown_body(ref("Pet"), pets()))] == [["Cat"], ["Dog"], ["Puppy"], ["Pet"]]
    assert send({"body": {"kind": "CAT"}}).body == b'{"kind":"CAT"}'


def test_swaggers_discriminator_and_the_extension_for_its_value():
    parent = {"$ref": "#/definitions/Pet"}
    definitions = {
        "Pet": fields("kind", kind=TEXT) | {"discriminator": "kind"},
        "Cat": {"allOf": [parent], "x-ms-discriminator-value": "cat", **fields(purrs=YES_OR_NO)},
    }
    given = [{"name": "pet", "in": "body", "schema": parent}]
    tool = read(one(parameters=given, top={"version": "2.0", "definitions": definitions})).tools["it"]
    assert forms(tool["shown"]["properties"]["body"]) == [(["cat"], ["purrs"]), (["Pet"], [])]


def test_the_members_of_a_union_get_the_values_of_its_mapping(connect, send):
    schemas = {"Is": fields("value", value=TEXT) | {"additionalProperties": False}, "IsNull": {}}
    union = {
        "oneOf": [ref("Is"), ref("IsNull")],
        "discriminator": {"propertyName": "kind", "mapping": {"is": "Is", "isNull": "IsNull"}},
    }
    connect(one(requestBody=body(union), top={"components": {"schemas": schemas}}))

    assert forms(shown_body(union, schemas)) == [(["is"], ["value"]), (["isNull"], [])]
    assert send({"body": {"kind": "is", "value": "a"}}).body == b'{"kind":"is","value":"a"}'


def test_a_patch_that_shares_its_schema_with_a_post_takes_any_of_its_fields(connect, send, api):
    lines = {"type": "array", "items": ref("Place")}
    schemas = {"Place": fields("town", town=TEXT), "Order": fields("name", name=TEXT, to=ref("Place"), stops=lines)}
    shared, own = {"requestBody": body(ref("Order"))}, {"requestBody": body(fields("version"))}
    paths = {"/a": {"post": shared}, "/b": {"patch": shared}, "/c": {"patch": own}}
    connect(document(paths, components={"schemas": schemas}))

    assert send({"body": {"to": {}}}, "shop_patch_b").body == b'{"to":{}}'
    for tool, given in ("post_a", {}), ("patch_c", {}), ("patch_b", {"stops": [{}]}), ("patch_b", {"name": 1}):
        assert problem(api.execute(f"shop_{tool}", {"body": given})) == REFUSED


def test_a_field_that_the_server_fills_in_is_not_required(connect, send, listed):
    row = {
        "id": {"type": "integer", "description": "Note:\nThis is a Primary Key.<pk/>"},
        "made": {**TEXT, "default": "now()"},
        "type": {"enum": ["task"], "default": "task"},
        "title": TEXT,
    }
    version = {"name": "version", "in": "query", "required": True, "schema": {"default": 1}}
    connect(one(parameters=[version], requestBody=body(fields(*row, **row))))

    shown = listed()["shop_it"]["input_schema"]
    assert (shown["required"], shown["properties"]["body"]["required"]) == (["version", "body"], ["type", "title"])
    given = {"type": "task", "title": "a"}
    assert json.loads(send({"version": 1, "body": given}).body) == given


def test_each_part_has_its_declared_type_and_place(connect, send):
    schema = fields(about=fields(a=TEXT), notes={"type": "array", "items": TEXT}, table=BINARY, any=BINARY)
    types = {"about": "application/xml", "notes": "text/markdown", "table": "text/csv", "any": "text/csv, text/plain"}
    encoding = {name: {"contentType": each} for name, each in types.items()}
    connect(one(requestBody=body(schema, "multipart/form-data", encoding=encoding)))

    got = send({"body": {"any": as_file(b"1"), "table": as_file(b"2"), "notes": ["#"], "about": "<a/>"}})

    assert got.parts() == [
        ("about", None, "application/xml", b"<a/>"),
        ("notes", None, "text/markdown", b"#"),
        ("table", "notes.txt", "text/csv", b"2"),
        ("any", "notes.txt", "text/plain", b"1"),
    ]
    assert send({"body": {}}).headers.get_content_type() == "multipart/form-data"


@pytest.mark.parametrize("is_a_list", [False, True])
def test_a_related_body_says_so_and_names_its_first_part(connect, send, is_a_list):
    content_id = {"headers": {"Content-ID": {"required": True, "schema": {"const": "<scan>"}}}}
    declared = body(fields(about={}, scan=BINARY), "multipart/related", encoding={"scan": content_id})
    given = {"scan": as_file(b"1"), "about": {"a": 1}}
    if is_a_list:
        declared = body({"type": "array", "prefixItems": [{}, BINARY]}, "multipart/related", itemEncoding=content_id)
        given = [given["about"], given["scan"]]
    connect(one(requestBody=declared))

    got = send({"body": given})

    assert (got.headers.get_content_type(), got.headers.get_param("type")) == ("multipart/related", "application/json")
    assert [each[2:] for each in got.parts()] == [("application/json", b'{"a":1}'), ("text/plain", b"1")]
    assert b"Content-ID: <scan>" in got.body


def test_a_union_inside_itself_is_spelled_out_once():
    schemas = {
        "Condition": {"oneOf": [ref("All"), ref("Any"), ref("Title")]},
        "All": fields(all={"type": "array", "items": ref("Condition")}),
        "Any": fields(any={"type": "array", "items": ref("Condition")}),
        "Title": fields(title=TEXT),
    }
    every, _, title = shown_body(ref("Condition"), schemas)["anyOf"]

    assert "same shapes" in every["properties"]["all"]["items"]["description"]
    assert title["properties"] == {"title": TEXT}


def test_an_object_that_is_too_deep_to_show_still_names_its_tag():
    schema = fields("kind", "name", kind={"const": "cat"}, name=TEXT, age={})
    for _ in range(11):
        schema = fields(inside=schema)
    assert 'Its fields are kind, name, age. It needs kind: \\"cat\\", name.' in json.dumps(shown_body(schema, {}))


def test_only_the_constants_that_an_enum_leaves_are_offered():
    schemas = {"Kind": {"type": "integer", "oneOf": [{"const": 1}, {"const": 2}]}}
    assert shown_body({"enum": [2], "allOf": [ref("Kind")]}, schemas) == {"type": "integer", "enum": [2]}
