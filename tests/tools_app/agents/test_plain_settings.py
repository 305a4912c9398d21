"""The architecture page promises that a new field of `AgentTool` gets its manifest key with no further code."""

import pytest
from django.db import models

from tools_app.setup import manifest
from tools_app.setup.manifest import reading
from tools_app.setup.manifest.parts import tools

LEVEL = models.IntegerField(choices=[(1, "Low"), (2, "High")], default=1)
TONE = models.CharField(choices=[("calm", "Calm")], default="", blank=True)


def read(field, text):
    return tools._plain_value(None, field, reading.read(f"key: {text}", lambda name: None).fields()["key"])


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        (models.PositiveIntegerField(null=True, blank=True), "500", 500),
        (models.PositiveIntegerField(null=True, blank=True), "null", None),
        (models.CharField(default="", blank=True), "007", "007"),
        (models.BooleanField(default=True), "false", False),
        (models.BooleanField(null=True, blank=True), "null", None),
        (LEVEL, "2", 2),
        (TONE, "Calm", "calm"),
        (TONE, "''", ""),
    ],
)
def test_what_an_export_writes_is_read_as_the_stored_value(field, text, value):
    assert repr(read(field, text)) == repr(value)


@pytest.mark.parametrize(("field", "text"), [(models.BooleanField(default=True), "null"), (LEVEL, "3"), (LEVEL, "''")])
def test_what_the_field_cannot_hold_is_refused(field, text):
    with pytest.raises(manifest.ManifestError, match="expected"):
        read(field, text)
