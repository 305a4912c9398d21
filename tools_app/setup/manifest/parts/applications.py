"""The `applications` of a manifest. `people/applications.py` has their rules."""

import re
from collections import Counter
from functools import partial
from typing import Any

from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.contrib.auth import get_user_model
from django.contrib.auth.hashers import check_password
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.crypto import constant_time_compare
from oauth2_provider.models import get_access_token_model, get_application_model, get_refresh_token_model

from tools_app.models import ApplicationGrant, ApplicationUser
from tools_app.people import application_users, applications
from tools_app.people.applications import Kind, kind_of
from tools_app.setup.manifest.applier import REASON, Applier, Section, changed, snapshot
from tools_app.setup.manifest.reading import Entry

MIN_SECRET_CHARS = 32

_KINDS = {kind.name.lower(): kind for kind in Kind}
_KEYS = ("name", "kind", "client_id", "secret", *applications.ADDRESS_FIELDS, *applications.GRANT_FIELDS, "groups")
_TIDY = {"redirect_uris": applications.tidy_redirect_uris, "allowed_origins": applications.tidy_origins}


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for key, entry in entries.items():
        given = entry.fields(_KEYS)
        application = _find(key, entry) or get_application_model()(name=key)
        is_new, before = application._state.adding, snapshot(application)
        _identify(application, entry, given)
        _addresses(applier, application, entry, given)
        if "secret" in given:
            _secret(applier, application, key, given["secret"])
        elif is_new and kind_of(application) != Kind.BROWSER:
            applier.notes.append(
                f"{key}: nobody knows its secret yet. Press “New secret” on its page in the admin, which also shows "
                "its client id, or give it `secret: {from_env: NAME}`."
            )
        is_written = is_new or bool(changed(application, before))
        if is_written:
            applier.require(entry, "add" if is_new else "change", type(application))
            try:
                application.clean_fields()
            except ValidationError as error:
                raise entry.error(" ".join(f"{name}: {it[0]}" for name, it in error.message_dict.items())) from None
            application.save()
        if any([is_written, _grants(applier, application, entry, given), _groups(applier, application, given)]):
            applier.require(entry, "add" if is_new else "change", type(application))
            _log(applier, application, ADDITION if is_new else CHANGE)


def _made_by_admins() -> Any:
    """A client that registers itself may take any name, so no manifest ever means one."""
    return get_application_model().objects.filter(registration_source="manual")


def _find(key: str, entry: Entry) -> Any:
    found = list(_made_by_admins().select_for_update().filter(Q(client_id=key) | Q(name=key)))
    if len(found) > 1:
        raise entry.error(f"{len(found)} applications are named {key!r}. Give its client id instead.")
    return found[0] if found else None


def named(entry: Entry) -> Any:
    application = _find(entry.text(), entry)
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


def _addresses(applier: Applier, application: Any, entry: Entry, given: dict[str, Entry]) -> None:
    """Those that stay the same aren't judged, so that any export can be applied where it was made."""
    is_new, before = application._state.adding, application.redirect_uris
    for name in given.keys() & _TIDY.keys():
        wanted = given[name].addresses()
        stored = getattr(application, name).split()
        if wanted == stored:
            continue
        try:
            setattr(application, name, _TIDY[name](" ".join(wanted)))
        except ValueError as error:
            raise given[name].error(str(error)) from None
        if not is_new and getattr(application, name).split() != stored:
            applier.vet(given[name], partial(applications.require_control, application))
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
        applier.vet(entry, partial(applications.require_control, application))
    secret = entry.or_from_env().text().strip()
    if len(secret) < MIN_SECRET_CHARS:
        raise entry.error(f"a secret needs at least {MIN_SECRET_CHARS} characters. `openssl rand -hex 32` makes one.")
    matches = check_password if application.hash_client_secret else constant_time_compare
    if application._state.adding or not matches(secret, application.client_secret):
        applier.changes.append(f"{'+' if application._state.adding else '~'} applications.{key}.secret: (secret)")
        application.client_secret = secret


def _grants(applier: Applier, application: Any, entry: Entry, given: dict[str, Entry]) -> bool:
    """Returns whether they have changed."""
    grant = getattr(application, "exulu_grant", None) or ApplicationGrant(application=application)
    wanted = {
        name: given[name].address() if name == "consent_return_url" else given[name].boolean()
        for name in given.keys() & applications.GRANT_FIELDS
    }
    wanted = {name: value for name, value in wanted.items() if value != getattr(grant, name)}
    if not wanted:
        return False
    applier.require(entry, "change", ApplicationGrant)
    url = wanted.get("consent_return_url")
    if url:
        try:
            applications.validate_return_url(str(url))
        except ValidationError as error:
            raise given["consent_return_url"].error(error.messages[0]) from None
    applications.grant(application, wanted, by=applier.by, reason=REASON)
    return True


def _groups(applier: Applier, application: Any, given: dict[str, Entry]) -> bool:
    """Returns whether they have changed."""
    if "groups" not in given:
        return False
    wanted = set(map(applier.group, given["groups"].items()))
    if wanted == set(_in_groups(application)):
        return False
    if kind_of(application) != Kind.BACKEND:
        raise given["groups"].error(applications.ONLY_BACKENDS_HAVE_GROUPS)
    applier.require(given["groups"], "change", get_user_model())
    application_users.user_of(application).groups.set(wanted)
    return True


def _in_groups(application: Any) -> list[Any]:
    service = applications.service_user(application)
    return list(service.groups.all()) if service else []


def _log(applier: Applier, application: Any, action: int) -> None:
    """An application has no history but Django's log, and each line there needs a user."""
    if applier.by is not None:
        LogEntry.objects.log_actions(applier.by.pk, [application], action, REASON)


def prune(applier: Applier, section: Entry) -> None:
    listed, caller = section.fields(), ApplicationUser.of(applier.by)
    for key, application in applier.unlisted(section, _exported()).items():
        if application.client_id in listed or application.name in listed:
            continue
        if caller and caller.application_id == application.pk:
            raise section.error(f"{key} is the application that is applying this file. List it here to keep it.")
        for model in (get_access_token_model(), get_refresh_token_model()):  # They are deleted with it.
            if model.objects.filter(application=application).exists():
                applier.require(section, "delete", model)
        applier.notes.append(f"{key}: a deleted application can't be restored, and its own users lose their access.")
        _log(applier, application, DELETION)
        applier.delete(section, key, application)


def by_key() -> dict[str, Any]:
    """The key is the name if that is unique, since client ids differ between installations."""
    found = list(_made_by_admins().select_related("exulu_grant").order_by("name", "client_id"))
    names = Counter(each.name for each in found)
    return {each.name if each.name and names[each.name] == 1 else each.client_id: each for each in found}


def _exported() -> dict[str, Any]:
    """An application of another kind is the project's own."""
    return {key: each for key, each in by_key().items() if kind_of(each) in Kind.values}


def describe() -> dict[str, Any]:
    return {key: _described(key, application) for key, application in _exported().items()}


def _described(key: str, application: Any) -> dict[str, Any]:
    kind, grant = Kind(kind_of(application)), getattr(application, "exulu_grant", None) or ApplicationGrant()
    return {
        **({} if key == application.name else {"name": application.name, "client_id": application.client_id}),
        "kind": kind.name.lower(),
        **{name: getattr(application, name).split() for name in applications.ADDRESS_FIELDS},
        **{name: getattr(grant, name) for name in applications.GRANT_FIELDS},
        **({"groups": sorted(group.name for group in _in_groups(application))} if kind == Kind.BACKEND else {}),
    }


SECTION = Section((get_application_model(),), describe, apply, prune)
