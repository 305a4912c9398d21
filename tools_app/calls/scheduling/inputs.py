"""A schedule's inputs. Its secrets are encrypted, and go only to the tool and with the inputs that they came with.

Otherwise whoever may edit a schedule could read a secret, by changing the address that it goes to.
"""

import contextlib
import json
from typing import Any

from tools_app.agents import from_user
from tools_app.definition import fixed_inputs, plain_json, secret_inputs
from tools_app.definition import inputs as input_parsing
from tools_app.definition.errors import Conflict, FieldError, InvalidInputs
from tools_app.definition.plain_json import Path
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Schedule, encryption
from tools_app.runtime import callbacks, masking
from tools_app.runtime.masking import STARS


class SecretsMissing(Conflict):
    code = "not_configured"

    def __init__(self) -> None:
        super().__init__("Its secret inputs must be entered again.")


def put(schedule: Schedule, sent: dict[str, Any], tool: ExuluTool | None) -> None:
    """Give the schedule these inputs. If they are as it shows them, its secrets stay. Raises `InvalidInputs`."""
    stored = None
    with contextlib.suppress(SecretsMissing):
        stored = real(schedule, tool)
    if _are_same(sent, shown(schedule.inputs, tool)):
        if stored is None:
            return
        sent = stored
    starred, secrets = secret_inputs.hide(input_parsing.read(sent), tool)
    if _are_same([sent, starred], [stored, schedule.inputs]):
        return  # Encrypting them again would count as a change.
    schedule.inputs = starred
    schedule.ciphertext = ""
    if secrets and not has_stars(sent):
        sealed = {"for": _destination(schedule), "inputs": sent}
        schedule.ciphertext = encryption.encrypt(plain_json.dumps(sealed))


def real(schedule: Schedule, tool: ExuluTool | None) -> dict[str, Any]:
    """The inputs with their secrets. Raises `SecretsMissing`."""
    if not has_stars(schedule.inputs):
        return dict(schedule.inputs)
    if not schedule.ciphertext:
        raise SecretsMissing
    try:
        sealed = plain_json.loads(encryption.decrypt(schedule.ciphertext, what=f"the schedule {schedule}"))
    except encryption.EncryptionKeyError:
        raise SecretsMissing from None
    if not _are_same(sealed["for"], _destination(schedule)):
        raise SecretsMissing
    # If the tool no longer takes one of them for a secret, its calls would show it in clear.
    if not _are_same(shown(sealed["inputs"], tool), shown(schedule.inputs, tool)):
        raise SecretsMissing
    return dict(sealed["inputs"])


def shown(stored: dict[str, Any], tool: ExuluTool | None) -> dict[str, Any]:
    """Stored inputs for a page or an export. The tool may have made one of them a secret since they were saved."""
    try:
        return dict(secret_inputs.hide(stored, tool)[0])
    except InvalidInputs:
        return {}


def has_stars(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(has_stars(each) for _, each in plain_json.members(value))
    return bool(value == STARS)


def errors(schedule: Schedule, tool: ExuluTool, row: AgentTool) -> list[FieldError]:
    """What a call would be refused for. A secret that is missing isn't judged. Raises `NoIdentity`."""
    try:
        return _errors(real(schedule, tool), schedule, tool, row)
    except SecretsMissing:
        secret = [name for name, value in schedule.inputs.items() if has_stars(value)]
        found = _errors(schedule.inputs, schedule, tool, row)
        return [each for each in found if each["field"].partition(".")[0] not in secret]


def in_words(found: list[FieldError]) -> str:
    return " ".join(f"{each['field']}: {each['message']}".removeprefix(": ") for each in found[:5])


def _errors(sent: dict[str, Any], schedule: Schedule, tool: ExuluTool, row: AgentTool) -> list[FieldError]:
    fixed = from_user.placed(tool, row, from_user.values_for(schedule.user, tool, row))
    mask = masking.Mask((), sent=secret_inputs.hide(sent, tool)[1])
    try:
        whole = fixed_inputs.put_in(sent, fixed)
        if tool._parser.takes_files:
            tool._parser.with_files_changed(whole, _refuse_a_file)
        with masking.hidden_from_logs(mask), callbacks.running():
            tool.parse(whole)
    except InvalidInputs as refusal:
        return [{**each, "message": mask(each["message"])} for each in refusal.errors]
    except Exception:  # A validator is the developer's code.
        return [plain_json.error_at((), "The tool crashed while checking these inputs.")]
    return []


def _refuse_a_file(text: str, path: Path) -> str:
    raise InvalidInputs([plain_json.error_at(path, "A schedule can't hold a file, since files are kept only a while.")])


def _destination(schedule: Schedule) -> list[Any]:
    return [schedule.agent_id, schedule.tool_id, schedule.inputs]


def _are_same(one: Any, other: Any) -> bool:
    """Values are compared as JSON, because Python takes 1 and True for equal."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
