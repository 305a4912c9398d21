"""The `variables` of a manifest."""

from typing import Any

from tools_app.agents import variables
from tools_app.models import Variable
from tools_app.models.encryption import EncryptionKeyError
from tools_app.setup.manifest.applier import Applier, Section
from tools_app.setup.manifest.differences import Secret
from tools_app.setup.manifest.reading import Entry


def apply(applier: Applier, entries: dict[str, Entry]) -> None:
    for name, entry in entries.items():
        _variable(applier, applier.writer.find(Variable, name=name), entry)


def _variable(applier: Applier, variable: Variable, entry: Entry) -> None:
    given = entry.fields(("value", "from_env", "secret", "description"))
    was_secret = variable.secret
    if "description" in given:
        variable.description = given["description"].optional_text()
    if "secret" in given:
        variable.secret = given["secret"].boolean()
    value = _given_value(entry, given)
    # If a secret that the caller has typed could count as no change, dry runs would let them guess the stored one.
    is_a_guess = was_secret and "value" in given and applier.by is not None
    if value is not None and (is_a_guess or variable.secret != was_secret or not _holds(variable, value)):
        variable.value = value
    elif value is None and variable.secret != was_secret:
        if variable.ciphertext:
            raise entry.error("a secret is never revealed. To make it plain, give its value too.")
        variable.value = variable.plain_value
    if variable._state.adding and not variable.has_value:
        applier.notes.append(f"{variable}: the secret has no value yet. Enter it in the admin, or give it `from_env`.")
    applier.save(variable, entry)


def _given_value(entry: Entry, given: dict[str, Entry]) -> str | None:
    if "value" in given and "from_env" in given:
        raise entry.error("give either `value` or `from_env`.")
    if "from_env" in given:
        return given["from_env"].in_environment()
    if "value" not in given:
        return None
    if given["value"].is_null:
        raise given["value"].error('the value is missing. For empty text write "".')
    return given["value"].text()


def _holds(variable: Variable, value: str) -> bool:
    try:
        return variable.has_value and variable.value == value
    except EncryptionKeyError:
        return False


def named(entry: Entry) -> Variable:
    variable = Variable.objects.filter(name=entry.text()).first()
    if variable:
        return variable
    # The text isn't repeated: somebody may have put the secret itself here.
    raise entry.error("this must name a variable, and none has that name. Declare it under `variables`.")


def named_or_none(entry: Entry) -> Variable | None:
    if entry.is_null:
        return None
    return named(entry)


def prune(applier: Applier, section: Entry) -> None:
    unlisted = applier.unlisted(section, {each.name: each for each in applier.writer.locked(Variable.objects.all())})
    uses = variables.dependents_of_many(unlisted.values())
    for name, variable in unlisted.items():
        found = uses[variable.pk]
        if found:
            raise section.error(f"{name} can't be deleted, since {found[0]} uses it. List it here to keep it.")
        if variable.ciphertext:
            applier.notes.append(f"{name}: restoring a deleted secret doesn't bring back its value.")
        applier.delete(section, name, variable)


def describe() -> dict[str, Any]:
    return {variable.name: _described(variable) for variable in Variable.objects.all()}


def _described(variable: Variable) -> dict[str, Any]:
    if variable.secret:
        return {"secret": True, "description": variable.description}
    return {"secret": False, "value": variable.plain_value, "description": variable.description}


def _with_ciphertexts(applier: Applier) -> dict[str, Any]:
    described = {}
    for variable in Variable.objects.all():
        described[variable.name] = _described(variable)
        if variable.ciphertext:
            described[variable.name]["value"] = Secret(variable.ciphertext)
    return described


SECTION = Section((Variable,), describe, apply, prune, is_pruned_last=True, compared=_with_ciphertexts)
