"""Who may change configuration, where Django's permission for the model is not enough.

Whoever can change where a secret is sent can read that secret, by sending it to a server of their own. So every such
change also needs the permission `use_variable`. The `may_` functions here say which changes those are.
`permitting.py` enforces them, and a form asks them to know which controls to lock.
"""

from tools_app import catalog
from tools_app.agents import variables
from tools_app.definition.errors import Forbidden
from tools_app.definition.tool import ExuluTool
from tools_app.models import ToolSettings, Variable
from tools_app.models.fields import User

IN_WORDS = "the permission “Can change the settings of tools that are given a variable”"
GUARDED_TOOL_FIELDS = ("config", "variables", "fixed", "from_user")


def refusal(why: str) -> Forbidden:
    return Forbidden(f"{why}, so you need {IN_WORDS}.")


def may_use_variables(user: User) -> bool:
    """Whether the user may pick a variable, for a tool's setting or as a model's key."""
    return bool(user.has_perm("tools_app.use_variable"))


def may_configure(user: User, tool: ExuluTool | None) -> bool:
    """If a tool takes any variable, all its settings are guarded, since one may be its URL. So are a missing tool's."""
    takes_a_variable = tool is None or any(param.type == "variable" for param in tool.config)
    return not takes_a_variable or may_use_variables(user)


def has_guarded_settings(row: ToolSettings) -> bool:
    return any(getattr(row, name) for name in GUARDED_TOOL_FIELDS)


def may_reset(user: User, row: ToolSettings) -> bool:
    """Deleting a tool's row puts its settings back to the defaults, so it needs the right to change them."""
    if not has_guarded_settings(row) or may_use_variables(user):
        return True
    tool = catalog.find(row.tool_id)
    if tool is None and not row.variables:
        return True
    return may_configure(user, tool)


def may_change_model(user: User, *, has_key: bool) -> bool:
    """Whether the user may change an agent's model, whose base URL is where its key is sent."""
    return not has_key or may_use_variables(user)


def may_change_value(user: User, variable: Variable) -> bool:
    """The value of a variable in use may be the URL to which a tool sends another variable."""
    return variable.pk is None or may_use_variables(user) or not variables.dependents(variable)


def may_take_name(user: User, name: str) -> bool:
    """Otherwise any secret could be renamed to become an OAuth client id, which the browser is shown."""
    return may_use_variables(user) or not variables.named_by(name)
