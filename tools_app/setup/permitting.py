"""What an edit or a deletion needs, besides Django's permission for its model. Each function raises `Forbidden`."""

from collections.abc import Callable
from typing import Any

from oauth2_provider.models import get_access_token_model, get_application_model, get_refresh_token_model

from tools_app import catalog
from tools_app.models import (
    Agent,
    AgentTool,
    GroupLink,
    Schedule,
    Source,
    Toolset,
    ToolSettings,
    ToolsetTool,
    Variable,
    Webhook,
)
from tools_app.models.agent import MODEL_FIELDS
from tools_app.models.fields import User
from tools_app.people import applications, permissions
from tools_app.people.sign_on import groups
from tools_app.setup import schedules, use_variable
from tools_app.setup.edits import Edit


def require_for_edit(user: User, edit: Edit) -> None:
    rule = _RULES.get(type(edit.new))
    if rule:
        rule(user, edit)


def require_for_deletion(user: User, row: Any) -> None:
    """What is deleted along with the row counts too."""
    permissions.require(user, "delete", type(row))
    if isinstance(row, ToolSettings):
        if not use_variable.may_reset(user, row):
            raise use_variable.refusal(f"This deletes the settings of {row}")
    elif isinstance(row, Agent):
        for tool in row.tools.all():
            require_for_deletion(user, tool)
    elif isinstance(row, Toolset):
        for entry in row.tools.all():
            require_for_deletion(user, entry)
        if row.agents.exists():
            permissions.require(user, "change", Agent)
        if row.copies.exists():
            permissions.require(user, "delete", AgentTool)
    elif isinstance(row, Schedule):
        schedules.require_control(user, row)
    elif isinstance(row, get_application_model()):
        for model in get_access_token_model(), get_refresh_token_model():
            if model.objects.filter(application=row).exists():
                permissions.require(user, "delete", model)


def _agent(user: User, edit: Edit) -> None:
    has_key = bool(edit.new.model_key_id or (edit.old and edit.old.model_key_id))
    if edit.changes(*MODEL_FIELDS) and not use_variable.may_change_model(user, has_key=has_key):
        raise use_variable.refusal("This changes a model that has a key")


def _agent_tool(user: User, edit: Edit) -> None:
    if not edit.changes(*use_variable.GUARDED_TOOL_FIELDS) or use_variable.may_use_variables(user):
        return
    if not use_variable.may_configure(user, catalog.find(edit.new.tool_id)):
        raise use_variable.refusal(f"This changes the settings of {edit.new.tool_id}")


def _variable(user: User, edit: Edit) -> None:
    if use_variable.may_use_variables(user):
        return
    if edit.changes("name") and not use_variable.may_take_name(user, edit.new.name):
        raise use_variable.refusal("Tools use the variable of this name")
    # A secret that is entered again counts as new. Otherwise a refusal would tell a wrong guess from a right one.
    keeps_plain_value = edit.old and not edit.old.secret and edit.new.value == edit.old.plain_value
    is_new_value = edit.changes("plain_value", "ciphertext") and not keeps_plain_value
    if is_new_value and not use_variable.may_change_value(user, edit.new):
        raise use_variable.refusal("Tools use this variable")


def _source(user: User, edit: Edit) -> None:
    has_credential = edit.new.has_credential or (edit.old and edit.old.has_credential)
    if has_credential and edit.changed - {"timeout"} and not use_variable.may_use_variables(user):
        raise use_variable.refusal("This changes where a credential is sent")


def _webhook(user: User, edit: Edit) -> None:
    """These fields decide where a secret goes, or what it signs."""
    is_guarded = edit.old is None or edit.changes("url", "url_variable", "secret", "format")
    if is_guarded and not use_variable.may_use_variables(user):
        raise use_variable.refusal("This sets a webhook's address or secret")


def _schedule(user: User, edit: Edit) -> None:
    schedules.require_control(user, edit.old, edit.new)


def _application(user: User, edit: Edit) -> None:
    """People's tokens are sent to its addresses, and whoever has its secret can act as it."""
    if edit.old and edit.changes(*applications.ADDRESS_FIELDS, "client_secret"):
        applications.require_control(edit.old, user)


def _group_link(user: User, edit: Edit) -> None:
    groups.require_may_link(user, edit.new.group, edit.new.from_provider)


_RULES: dict[Any, Callable[[User, Edit], None]] = {
    Agent: _agent,
    AgentTool: _agent_tool,
    ToolsetTool: _agent_tool,
    Variable: _variable,
    Source: _source,
    Schedule: _schedule,
    Webhook: _webhook,
    GroupLink: _group_link,
    get_application_model(): _application,
}
