import re
from typing import Any
from urllib.parse import urlencode, urlsplit

from django import template

from tools_app.definition import config, docstrings
from tools_app.pages import shown_inputs
from tools_app.people.sign_on import setup

SHORT_CHARS = 200

_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]+\)")
_MARKS = re.compile(r"\*\*|`|^> ?(\[![A-Z]+\]\s*)?|^#+ ", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=。)|\n\s*\n")

register = template.Library()
register.filter(shown_inputs.spelled_out)


@register.filter
def destination(url: str) -> str:
    """Where an address leads, without the parts that could pass for another host."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return f"the app that opens {parts.scheme}: links"
    return parts.netloc.rpartition("@")[2]


@register.filter
def beyond(description: str, name: str) -> str:
    """An operation's description begins with a line that is also its name. A list needn't show that twice.

    Nor does it need the part of a docstring that describes the inputs.
    """
    first, _, rest = description.partition("\n")
    if first == name:
        description = rest
    return docstrings.without_parameters(description)


@register.filter
def lead_and_rest(description: str) -> tuple[str, str]:
    """A description without the commonest marks of Markdown. A long one is split after its first sentence."""
    text = _MARKS.sub("", _LINK.sub(r"\1", description)).strip()
    if len(text) <= SHORT_CHARS and text.count("\n") < 3:
        return text, ""
    lead, *rest = _SENTENCE_END.split(text, maxsplit=1)
    if len(lead) > SHORT_CHARS:
        return f"{lead[:SHORT_CHARS]}…", text
    return " ".join(lead.split()), "".join(rest).strip()


@register.simple_tag(takes_context=True)
def sign_on(context: template.Context, next: str = "") -> dict[str, Any]:
    """How people sign in here. The address is on the public URL, where the provider will send the browser back to."""
    if not setup.is_on():
        return {"has_passwords": True}
    request = context.get("request")
    query = urlencode({"next": next or context.get("next") or (request.GET.get("next", "") if request else "")})
    url = f"{config.page_url('sign_on_start')}?{query}"
    return {"is_on": True, "has_passwords": config.current().password_login, "url": url}
