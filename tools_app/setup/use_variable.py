"""Who may change configuration, where Django's permission for the model is not enough.

Whoever can change where a secret is sent can read that secret, by sending it to a server of their own. So every such
change also needs the permission `use_variable`. The `may_` functions here say which changes those are.
"""

from tools_app.agents import variables
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Variable, Webhook
from tools_app.models.fields import User

IN_WORDS = "the permission “Can change the settings of tools that are given a variable”"


def may_use_variables(user: User) -> bool:
    """Whether the user may pick a variable, for a tool's setting or as a model's key."""
    return bool(user.has_perm("tools_app.use_variable"))


def may_configure(user: User, tool: ExuluTool | None) -> bool:
    """If a tool takes any variable, all its settings are guarded, since one may be its URL. So are a missing tool's."""
    takes_a_variable = tool is None or any(param.type == "variable" for param in tool.config)
    return not takes_a_variable or may_use_variables(user)


def may_reset(user: User, row: AgentTool, tool: ExuluTool | None) -> bool:
    """Deleting a tool's row puts its settings back to the defaults, so it needs the right to change them."""
    is_guarded = row.variables or (tool and (row.config or row.fixed))
    return not is_guarded or may_configure(user, tool)


def may_change_model(user: User, *, has_key: bool) -> bool:
    """Whether the user may change an agent's model, whose base URL is where its key is sent."""
    return not has_key or may_use_variables(user)


def may_change_value(user: User, variable: Variable) -> bool:
    """The value of a variable in use may be the URL to which a tool sends another variable."""
    return variable.pk is None or may_use_variables(user) or not variables.dependents(variable)


def may_take_name(user: User, name: str) -> bool:
    """Otherwise any secret could be renamed to become an OAuth client id, which the browser is shown."""
    return may_use_variables(user) or not variables.named_by(name)


def may_save_webhook(user: User, old: Webhook | None, new: Webhook) -> bool:
    """Whoever chooses the address, the variables or the format decides where a secret goes, or what it signs."""
    routes = {(each.url, each.url_variable_id, each.secret_id, each.format) for each in (old, new) if each}
    return (old is not None and len(routes) == 1) or may_use_variables(user)
