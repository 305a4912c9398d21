"""The database's set-up as a manifest, with no secret in it."""

import yaml

from tools_app.models import AgentTool, ToolsetTool
from tools_app.models.fields import User
from tools_app.people import permissions
from tools_app.setup.manifest.parts import SECTIONS, tools
from tools_app.setup.manifest.reading import LAST_LINE, NUMBER


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as 1e3, which our reader would take for a number although PyYAML doesn't."""


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    """Write text of several lines as a block. Unicode's other line breaks survive only inside double quotes."""
    style = None
    if set(text) & set("\x85\u2028\u2029"):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", NUMBER, list("-0123456789"))


def export(*, by: User | None = None) -> str:
    """Raises `Forbidden` unless `by` may view all of it. Nobody should take a part for the whole, and prune by it."""
    if by is not None:
        for part in SECTIONS.values():
            for model in part.models:
                permissions.require_view(by, model)
    described = {name: part.describe() for name, part in SECTIONS.items()}
    return f"{yaml.dump(described, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)}{LAST_LINE}\n"


def unknown_tools() -> list[str]:
    """The tools that an export leaves out, because agents or toolsets have them and this process doesn't."""
    stored = {each for model in (AgentTool, ToolsetTool) for each in model.objects.values_list("tool_id", flat=True)}
    return sorted(stored - tools.in_the_catalog().keys())
