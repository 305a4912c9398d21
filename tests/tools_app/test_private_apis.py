"""What the app uses of its libraries that their documentation doesn't promise, and for which they offer no other way.

pyproject.toml keeps each of these libraries to versions that we have tested. These tests say what moved in a newer one.
"""

import copy
import inspect

import jmespath
import pytest
from django.contrib import admin
from django.db import connection, connections, transaction
from django.db.models.query import get_related_populators
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import extend_schema
from jmespath import functions
from pydantic import ValidationError, create_model
from pydantic_core import SchemaValidator

from tools_app.models import Agent, Call, Variable


def test_a_connection_says_whether_it_is_in_a_transaction_without_a_query(transactional_db):
    """For runtime/database.py. The public `get_autocommit` would open a connection just to answer."""
    unopened = connections.create_connection("default")
    assert (unopened.in_atomic_block, unopened.connection) == (False, None)

    with transaction.atomic():
        assert (connection.in_atomic_block, connection.autocommit) == (True, False)
    assert (connection.in_atomic_block, connection.autocommit) == (False, True)


def test_a_queryset_gives_its_sql_and_the_means_to_read_its_rows(db):
    """For runtime/compiled.py."""
    calls = Call.objects.select_related("user")
    compiler = calls.query.get_compiler("default")

    assert compiler.as_sql()[0].startswith("SELECT")
    assert (calls._fields, calls.values_list("status")._fields) == (None, ("status",))
    assert len(compiler.klass_info["select_fields"]) == len(Call._meta.concrete_fields)
    assert compiler.get_converters([column for column, *_ in compiler.select])
    [user] = get_related_populators(compiler.klass_info, compiler.select, "default")
    assert list(inspect.signature(user.populate).parameters) == ["row", "from_obj"]


@pytest.mark.parametrize(
    ("hook", "arguments"),
    [
        ("get_changelist_instance", ["request"]),
        ("get_object", ["request", "object_id", "from_field"]),
        ("render_change_form", ["request", "context"]),
        ("response_action", ["request", "queryset"]),
        ("log_deletions", ["request", "queryset"]),
    ],
)
def test_the_admin_has_the_undocumented_hooks_that_we_use(hook, arguments):
    assert list(inspect.signature(getattr(admin.ModelAdmin, hook)).parameters)[1 : len(arguments) + 1] == arguments


def test_extend_schema_builds_on_the_class_that_a_method_names():
    """For api/documentation.py. Without this, a project's DEFAULT_SCHEMA_CLASS would reach our routes."""

    class Ours(AutoSchema):
        pass

    def get():
        pass

    get.kwargs = {"schema": Ours}

    assert issubclass(extend_schema()(get).kwargs["schema"], Ours)


def test_a_history_model_names_its_fields_and_the_tables_of_its_relations():
    """For agents/versions.py. The documented way would take a query for each record on a page."""
    assert "ciphertext" not in {field.name for field in Variable.history.model.tracked_fields}
    assert {"history", "group"} <= {field.name for field in Agent.history.model.groups.model._meta.fields}


def test_a_validator_can_be_built_from_a_changed_schema_of_a_model():
    """For definition/inputs/validators.py. Usually pydantic takes the model's own validator and ignores the schema."""
    model = create_model("Numbers", numbers=list[int])
    schema = copy.deepcopy(model.__pydantic_core_schema__)
    schema["schema"]["fields"]["numbers"]["schema"]["fail_fast"] = True

    with pytest.raises(ValidationError, match="1 validation error"):
        SchemaValidator(schema, _use_prebuilt=False).validate_python({"numbers": ["a", "b"]})


def test_a_jmespath_expression_gives_its_tree_and_the_functions_their_signatures():
    """For agents/shaping/selecting.py."""
    tree = jmespath.compile("a[?length(b)]").parsed

    assert (tree["type"], tree["children"][2]["type"]) == ("filter_projection", "function_expression")
    assert functions.Functions.FUNCTION_TABLE["merge"]["signature"][-1]["variadic"]
