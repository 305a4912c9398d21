"""The `webhooks` of a manifest."""

import copy
from typing import Any

from tools_app.agents import webhooks
from tools_app.models import Webhook
from tools_app.models.webhook import Event, Format
from tools_app.setup import use_variable
from tools_app.setup.manifest.applier import Applier, Section, locked, snapshot
from tools_app.setup.manifest.parts import variables
from tools_app.setup.manifest.reading import Entry

_LISTS = ("events", "agents", "tools")


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        _webhook(applier, locked(Webhook, pk=name), entry)


def _webhook(applier: Applier, webhook: Webhook, entry: Entry) -> None:
    given = entry.fields(("url", "url_variable", "secret", "format", "enabled", *_LISTS))
    before, old = snapshot(webhook), None if webhook._state.adding else copy.copy(webhook)
    if any(name in given and not given[name].is_null for name in ("url", "url_variable")):
        webhook.url, webhook.url_variable = given["url"].address() if "url" in given else "", None
    for name in given.keys() & {"url_variable", "secret"}:
        setattr(webhook, name, None if given[name].is_null else variables.named(given[name]))
    if "format" in given:
        webhook.format = given["format"].choice(Format.values) or Format.STANDARD
    if "enabled" in given:
        webhook.enabled = given["enabled"].boolean()
    for name in given.keys() & _LISTS:
        if given[name].is_scalar and not given[name].is_null:
            items = [given[name]]
        else:
            items = given[name].items()
        texts = (each.choice(Event.values) if name == "events" else each.text().strip() for each in items)
        setattr(webhook, name, list(dict.fromkeys(texts)))
    # This comes first, since a problem may tell something of a variable's value.
    applier.guard(
        entry, lambda user: use_variable.may_save_webhook(user, old, webhook), "this sets a webhook's address or secret"
    )
    for name, problem in webhooks.problems(webhook).items():
        raise given[name].error(problem) if name in given else entry.error(f"{name}: {problem}")
    applier.notes += [f"{webhook}: {problem}" for problem in webhooks.unusable_variables(webhook).values()]
    applier.save(webhook, before, entry)


def prune(applier: Applier, section: Entry) -> None:
    for name, webhook in applier.unlisted(section, Webhook.objects.in_bulk()).items():
        applier.delete(section, name, webhook)


def describe() -> dict[str, Any]:
    return {
        each.pk: {
            "enabled": each.enabled,
            "format": str(each.format),
            **({"url_variable": each.url_variable.name} if each.url_variable else {"url": each.url}),
            "secret": each.secret.name if each.secret else None,
            **{name: getattr(each, name) for name in _LISTS},
        }
        for each in Webhook.objects.select_related("url_variable", "secret")
    }


SECTION = Section((Webhook,), describe, apply, prune)
