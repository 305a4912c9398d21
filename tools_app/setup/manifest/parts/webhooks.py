"""The `webhooks` of a manifest."""

from typing import Any

from tools_app.agents import webhooks
from tools_app.models import Webhook
from tools_app.models.webhook import Event, Format
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.parts import variables
from tools_app.setup.manifest.reading import Entry

_LISTS = ("events", "agents", "tools")


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        _webhook(applier, applier.writer.find(Webhook, pk=name), entry)


def _webhook(applier: Applier, webhook: Webhook, entry: Entry) -> None:
    given = entry.fields(("url", "url_variable", "secret", "format", "enabled", *_LISTS))
    if any(name in given and not given[name].is_null for name in ("url", "url_variable")):
        webhook.url = ""
        webhook.url_variable = None
        if "url" in given:
            webhook.url = given["url"].address()
    for name in given.keys() & {"url_variable", "secret"}:
        setattr(webhook, name, variables.named_or_none(given[name]))
    if "format" in given:
        webhook.format = given["format"].choice(Format.values) or Format.STANDARD
    if "enabled" in given:
        webhook.enabled = given["enabled"].boolean()
    for name in given.keys() & _LISTS:
        if given[name].is_scalar and not given[name].is_null:
            items = [given[name]]
        else:
            items = given[name].items()
        if name == "events":
            texts = [each.choice(Event.values) for each in items]
        else:
            texts = [each.text().strip() for each in items]
        setattr(webhook, name, list(dict.fromkeys(texts)))
    applier.save(webhook, entry)
    applier.notes += [f"{webhook}: {problem}" for problem in webhooks.unusable_variables(webhook).values()]


def prune(applier: Applier, section: Entry) -> None:
    for name, webhook in applier.unlisted(section, Webhook.objects.in_bulk()).items():
        applier.delete(section, name, webhook)


def describe() -> dict[str, Any]:
    return {each.pk: _described(each) for each in Webhook.objects.select_related("url_variable", "secret")}


def _described(webhook: Webhook) -> dict[str, Any]:
    described: dict[str, Any] = {"enabled": webhook.enabled, "format": str(webhook.format)}
    if webhook.url_variable:
        described["url_variable"] = webhook.url_variable.name
    else:
        described["url"] = webhook.url
    described["secret"] = None
    if webhook.secret:
        described["secret"] = webhook.secret.name
    return described | {name: getattr(webhook, name) for name in _LISTS}


SECTION = Section((Webhook,), describe, apply, prune)
