"""Descriptions of inputs that are written elsewhere than in `Field(description=...)`."""

import inspect
import re
import types
from typing import Annotated, Any, Union, get_args, get_origin

from django.utils.functional import Promise
from pydantic.fields import FieldInfo

_HAS_SECTIONS = re.compile(r":[ \t]*$|^[ \t]*(---|:\w+ )", re.MULTILINE)
_GOOGLE_HEADING = re.compile(r"\n+((?:Keyword )?(?:Args|Arguments)|Params|Parameters|Attributes):[ \t]*\n+")
_PARAMETER_SECTION = re.compile(
    r"""
    # Google: a heading, and the lines that are indented further.
    ^(?P<indent>[ \t]*)(?:(?:Keyword[ ])?(?:Args|Arguments)|Params|Parameters):[ \t]*(?:\n+(?P=indent)[ \t].*)+\n*
    # NumPy: an underlined heading, and the lines up to an empty one.
    | ^[ \t]*Parameters\n[ \t]*-{3,}(?:\n.+)+\n*
    # Sphinx: a field, and the lines that are indented further.
    | ^(?P<margin>[ \t]*):(?:param|type)[ ].*(?:\n(?P=margin)[ \t].*)*\n?
    """,
    re.MULTILINE | re.VERBOSE,
)


def without_parameters(docstring: str) -> str:
    return _PARAMETER_SECTION.sub("", docstring).strip()


def parameters(docstring: str | None) -> dict[str, str]:
    """The description of each parameter or attribute in a docstring of Google, NumPy or Sphinx style."""
    if not docstring or not _HAS_SECTIONS.search(docstring):
        return {}
    import griffe  # It takes a while to load, and many projects never need it.

    # griffe wants a blank line above a heading and none below it, but people write it either way.
    text = _GOOGLE_HEADING.sub(r"\n\n\1:\n", inspect.cleandoc(docstring))
    found: dict[str, str] = {}
    for parse in (griffe.parse_google, griffe.parse_numpy, griffe.parse_sphinx):
        for section in parse(griffe.Docstring(text), warnings=False):
            if isinstance(section, griffe.DocstringSectionParameters | griffe.DocstringSectionAttributes):
                found = {each.name: each.description.strip() for each in section.value} | found
    return {name: description for name, description in found.items() if description}


def of_field(field: FieldInfo) -> str | None:
    """The text in `Annotated[str, "text"]`, which may also be one member of a union such as `... | None`."""
    if get_origin(field.annotation) in (Union, types.UnionType):
        members = get_args(field.annotation)
    else:
        members = ()
    notes: list[Any] = [note for each in members if get_origin(each) is Annotated for note in get_args(each)[1:]]
    for note in (*notes, *field.metadata):
        if isinstance(note, FieldInfo):
            text = note.description
        else:
            text = getattr(note, "documentation", note)
        if isinstance(text, str | Promise):
            return str(text)
    return None
