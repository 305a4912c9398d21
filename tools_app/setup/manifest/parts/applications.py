"""The `applications` of a manifest. `people/applications.py` has their rules."""

import re
from collections import Counter
from functools import partial
from typing import Any

from django.contrib.auth.hashers import check_password
from django.db.models import Q
from django.utils.crypto import constant_time_compare
from oauth2_provider.models import get_application_model

from tools_app.models import ApplicationGrant, ApplicationUser
from tools_app.people import applications
from tools_app.people.applications import Kind, kind_of
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.reading import Entry

MIN_SECRET_CHARS = 32

_KINDS = {kind.name.lower(): kind for kind in Kind}
_KEYS = ("name", "kind", "client_id", "secret", *applications.ADDRESS_FIELDS, *applications.GRANT_FIELDS, "groups")
_TIDY = {"redirect_uris": applications.tidy_redirect_uris, "allowed_origins": applications.tidy_origins}


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for key, entry in entries.items():
        given = entry.fields(_KEYS)
        application = _find(applier.writer.locked(_made_by_admins()), key, entry) or get_application_model()(name=key)
        is_new = application._state.adding
        _identify(application, entry, given)
        _addresses(application, entry, given)
        if "secret" in given:
            _secret(applier, application, key, given["secret"])
        elif is_new and kind_of(application) != Kind.BROWSER:
            applier.notes.append(
                f"{key}: nobody knows its secret yet. Press “New secret” on its page in the admin, which also shows "
                "its client id, or give it `secret: {from_env: NAME}`."
            )
        with applier.at(entry):
            applier.writer.save(application)
            applier.writer.grant(application, _grants(given))
            if "groups" in given:
                applier.writer.put_in_groups(application, [applier.group(each) for each in given["groups"].items()])


def _made_by_admins() -> Any:
    """A client that registers itself may take any name, so no manifest ever means one."""
    return get_application_model().objects.filter(registration_source="manual")


def _find(rows: Any, key: str, entry: Entry) -> Any:
    found = list(rows.filter(Q(client_id=key) | Q(name=key)))
    if len(found) > 1:
        raise entry.error(f"{len(found)} applications are named {key!r}. Give its client id instead.")
    if found:
        return found[0]
    return None


def named(entry: Entry) -> Any:
    application = _find(_made_by_admins(), entry.text(), entry)
    if application is None:
        raise entry.error(f"no applications are named {entry.text()!r}. Declare it under `applications`.")
    return application


def _identify(application: Any, entry: Entry, given: dict[str, Entry]) -> None:
    is_new, kinds = application._state.adding, ", ".join(_KINDS)
    if "kind" in given:
        kind = _KINDS.get(given["kind"].choice(_KINDS))
        if kind is None:
            raise given["kind"].error(f"expected one of {kinds}, not {given['kind'].text()!r}.")
        if not is_new and kind != kind_of(application):
            raise given["kind"].error("an application's kind can't be changed. Give the new one another name.")
        application.client_type, application.authorization_grant_type = kind.split()
    elif is_new:
        raise entry.error(f"a new application needs a `kind`, one of {kinds}.")
    if "client_id" in given:
        client_id = given["client_id"].address()
        if client_id != application.client_id:
            if not is_new:
                raise given["client_id"].error("it has another client id here, which can't be changed.")
            if not re.fullmatch(r"[A-Za-z0-9._~-]+", client_id):
                raise given["client_id"].error("use letters, digits, '.', '_', '~' and '-'.")
            if type(application).objects.filter(client_id=client_id).exists():
                raise given["client_id"].error("another application has this client id.")
            application.client_id = client_id
    if "name" in given:
        name = given["name"].optional_text()
    else:
        name = application.name
    if is_new or name != application.name:
        application.name = name
        if name != entry.path[-1] != application.client_id:
            raise entry.error("to give it a `name`, list it under its `client_id`. Otherwise it can't be found again.")
        if not entry.path[-1].strip():
            raise entry.error("an application needs a name.")
        problem = applications.name_problem(name, kind_of(application))
        if problem:
            raise entry.error(problem)


def _addresses(application: Any, entry: Entry, given: dict[str, Entry]) -> None:
    """Those that stay the same aren't judged, so that any export can be applied where it was made."""
    is_new, before = application._state.adding, application.redirect_uris
    for name in given.keys() & _TIDY.keys():
        wanted = given[name].addresses()
        stored = getattr(application, name).split()
        if wanted == stored:
            continue
        try:
            tidied = _TIDY[name](" ".join(wanted))
        except ValueError as error:
            raise given[name].error(str(error)) from None
        if tidied.split() != stored:
            setattr(application, name, tidied)
    if is_new or application.redirect_uris != before:
        problem = applications.redirect_problem(application)
        if problem:
            raise given.get("redirect_uris", entry).error(f"redirect_uris: {problem}")


def _secret(applier: Applier, application: Any, key: str, entry: Entry) -> None:
    if not entry.names_the_environment:
        raise entry.error("a secret isn't written into a manifest. Write {from_env: NAME}.")
    if application.client_type == application.CLIENT_PUBLIC:
        raise entry.error("a browser app has no secret.")
    if not application._state.adding:  # Even if it is the same, since a refusal would tell that it isn't.
        applier.require(entry, partial(applications.require_control, application))
    secret = entry.or_from_env().text().strip()
    if len(secret) < MIN_SECRET_CHARS:
        raise entry.error(f"a secret needs at least {MIN_SECRET_CHARS} characters. `openssl rand -hex 32` makes one.")
    if application._state.adding:
        applier.changes.append(f"+ applications.{key}.secret: (secret)")
        application.client_secret = secret
    elif not _has_secret(application, secret):
        applier.changes.append(f"~ applications.{key}.secret: (secret)")
        application.client_secret = secret


def _has_secret(application: Any, secret: str) -> bool:
    if application.hash_client_secret:
        return check_password(secret, application.client_secret)
    return constant_time_compare(secret, application.client_secret)


def _grants(given: dict[str, Entry]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name in given.keys() & applications.GRANT_FIELDS:
        if name == "consent_return_url":
            values[name] = given[name].address()
        else:
            values[name] = given[name].boolean()
    return values


def prune(applier: Applier, section: Entry) -> None:
    listed, caller = section.fields(), ApplicationUser.of(applier.by)
    for key, application in applier.unlisted(section, _exported()).items():
        if application.client_id in listed or application.name in listed:
            continue
        if caller and caller.application_id == application.pk:
            raise section.error(f"{key} is the application that is applying this file. List it here to keep it.")
        applier.notes.append(f"{key}: a deleted application can't be restored, and its own users lose their access.")
        applier.delete(section, key, application)


def by_key() -> dict[str, Any]:
    """The key is the name if that is unique, since client ids differ between installations."""
    found = list(_made_by_admins().select_related("exulu_grant").order_by("name", "client_id"))
    names = Counter(each.name for each in found)
    keyed = {}
    for application in found:
        if application.name and names[application.name] == 1:
            keyed[application.name] = application
        else:
            keyed[application.client_id] = application
    return keyed


def _exported() -> dict[str, Any]:
    """An application of another kind is the project's own."""
    return {key: each for key, each in by_key().items() if kind_of(each) in Kind.values}


def describe() -> dict[str, Any]:
    return {key: _described(key, application) for key, application in _exported().items()}


def _described(key: str, application: Any) -> dict[str, Any]:
    kind = Kind(kind_of(application))
    grant = getattr(application, "exulu_grant", None) or ApplicationGrant()
    described = {}
    if key != application.name:
        described = {"name": application.name, "client_id": application.client_id}
    described["kind"] = kind.name.lower()
    for name in applications.ADDRESS_FIELDS:
        described[name] = getattr(application, name).split()
    for name in applications.GRANT_FIELDS:
        described[name] = getattr(grant, name)
    if kind == Kind.BACKEND:
        described["groups"] = sorted(group.name for group in applications.groups_of(application))
    return described


SECTION = Section((get_application_model(),), describe, apply, prune)
