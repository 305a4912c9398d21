"""`gives` calls a tool that gives what it is told to, with the setting `result`. `kept` is all that is on record."""

import pytest
from django.core import serializers

from tests.tools_app.admin.conftest import root, staff  # noqa: F401 (fixtures)
from tests.tools_app.files.conftest import contents  # noqa: F401 (a fixture)
from tools_app.models import AgentTool, Call, Progress, StoredFile

CARD, IBAN, EMAIL, SSN = "4111111111111111", "DE89370400440532013000", "grace@navy.example", "078-05-1120"
ALL = ["card", "iban", "email"]


@pytest.fixture
def gives(api, offer):
    given = []

    @offer
    def look():
        return given[-1]() if callable(given[-1]) else given[-1]

    def gives(value, **result):
        given.append(value)
        AgentTool.objects.filter(tool_id="look").update(result=result)
        return api.call(look)

    return gives


@pytest.fixture
def kept(caplog, contents):  # noqa: F811
    def kept():
        rows = serializers.serialize(
            "python", [*Call.objects.all(), *Progress.objects.all(), *StoredFile.objects.all()]
        )
        return f"{rows} {caplog.text} {[each.replace(bytes(1), b'') for each in contents()]}"

    return kept
