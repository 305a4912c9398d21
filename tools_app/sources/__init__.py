"""How we talk to each kind of source: listing its tools, and calling one.

To add a kind, write a module with the functions of `base.Kind`, and add it to `KINDS` and to `models.SourceKind`.
Storing and accepting definitions, credentials, approval and the record are the same for all kinds, and live elsewhere.
"""

from importlib import import_module
from typing import cast

from tools_app.sources.base import Kind

# Each is imported on first use, so that a process with no sources starts without their libraries.
KINDS = {"mcp": "tools_app.sources.mcp", "openapi": "tools_app.sources.openapi"}


def kind_of(name: str) -> Kind:
    return cast(Kind, import_module(KINDS[name]))
