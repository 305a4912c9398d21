"""What a webhook's settings must be. They are checked on saving, and again before each delivery."""

import base64
import binascii
import re
from fnmatch import fnmatchcase

from tools_app import catalog
from tools_app.models import Agent, Variable, Webhook
from tools_app.models.webhook import Event, Format
from tools_app.runtime import addresses

MIN_SECRET_BYTES = 16
SECRET_FORM = "Make one with: echo whsec_$(openssl rand -base64 32)"


def problems(webhook: Webhook) -> dict[str, str]:
    """What is wrong, by field. A secret that has no value yet is no fault, since an export leaves values out."""
    found = {}
    if bool(webhook.url) == bool(webhook.url_variable):
        found["url"] = "Give either an address or a variable that holds one."
    elif webhook.url and webhook.format == Format.SLACK:
        found["url"] = "Slack's address is a secret. Put it in a variable, and choose that."
    elif webhook.url and (problem := addresses.problem_with(webhook.url)):
        found["url"] = problem
    elif _is_usable(webhook.url_variable) and not _is_address(webhook.address):
        found["url_variable"] = "The variable holds no valid address that begins with https:// or http://."
    if webhook.secret is None and webhook.format == Format.STANDARD:
        found["secret"] = f"Choose a variable with a signing secret. {SECRET_FORM}"
    elif webhook.secret and _is_usable(webhook.secret) and not _is_signing_secret(webhook.secret.value):
        found["secret"] = (
            f"The signing secret must be whsec_ and at least {MIN_SECRET_BYTES} bytes in base64. {SECRET_FORM}"
        )
    if not webhook.events or set(webhook.events) - set(Event.values):
        found["events"] = f"Choose one or more of {', '.join(Event.values)}."
    for name in "agents", "tools":
        wrong = [each for each in getattr(webhook, name) if not re.fullmatch(r"[-\w*?]{1,64}", each, re.ASCII)]
        if wrong:
            found[name] = f"{wrong[0][:64]!r} is neither an id nor a pattern such as billing_*."
    return found


def unusable_variables(webhook: Webhook) -> dict[str, str]:
    variables = {name: getattr(webhook, name) for name in ("url_variable", "secret")}
    return {name: f"The variable {it} needs a value." for name, it in variables.items() if it and not _is_usable(it)}


def idle_filters(webhook: Webhook) -> list[str]:
    """Warnings of ids and patterns that match nothing. They are no fault: the agent or tool may come later."""
    warnings = []
    for kind, patterns, ids in (
        ("agent", webhook.agents, Agent.objects.values_list("pk", flat=True)),
        ("tool", webhook.tools, catalog.select().ids if webhook.tools else []),
    ):
        idle = [pattern for pattern in patterns if not any(fnmatchcase(each, pattern) for each in ids)]
        if idle:
            warnings.append(f"No {kind}'s id matches {', '.join(idle)}. Check the spelling and the case.")
    return warnings


def _is_usable(variable: Variable | None) -> bool:
    return variable is not None and variable.has_value and variable.is_readable


def _is_address(text: str) -> bool:
    try:
        addresses.origin_of(text)
    except ValueError:
        return False
    return bool(re.fullmatch(r"[!-~]+", text))


def _is_signing_secret(text: str) -> bool:
    prefix, _, encoded = text.strip().partition("_")
    try:
        key = base64.b64decode(encoded.rstrip("=") + "=" * (-len(encoded.rstrip("=")) % 4), validate=True)
    except (binascii.Error, ValueError):
        return False
    return prefix == "whsec" and len(key) >= MIN_SECRET_BYTES
