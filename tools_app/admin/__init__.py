"""The admin door. Importing it registers the pages on Django's default admin site."""

from tools_app.admin.agents.pages import AgentAdmin
from tools_app.admin.agents.skills import SkillAdmin
from tools_app.admin.applications.connections import ConnectionAdmin
from tools_app.admin.applications.grants import GrantAdmin
from tools_app.admin.applications.pages import ApplicationAdmin
from tools_app.admin.applications.tokens import AccessTokenAdmin, RefreshTokenAdmin
from tools_app.admin.calls import dashboard
from tools_app.admin.calls.conversations import ConversationAdmin
from tools_app.admin.calls.pages import CallAdmin
from tools_app.admin.calls.refusals import RefusalAdmin
from tools_app.admin.people.groups import GroupAdmin, GroupLinkAdmin
from tools_app.admin.people.users import UserAdmin
from tools_app.admin.rules.pages import RuleAdmin
from tools_app.admin.schedules.pages import ScheduleAdmin
from tools_app.admin.sign_on.pages import IdentityAdmin
from tools_app.admin.sources.pages import SourceAdmin
from tools_app.admin.tools.agent_tools import AgentToolAdmin
from tools_app.admin.tools.pages import SuspensionAdmin, ToolAdmin
from tools_app.admin.toolsets.pages import ToolsetAdmin, ToolsetToolAdmin
from tools_app.admin.usage.pages import UsageAdmin
from tools_app.admin.variables.pages import VariableAdmin
from tools_app.admin.webhooks.pages import WebhookAdmin

__all__ = [
    "AccessTokenAdmin",
    "AgentAdmin",
    "AgentToolAdmin",
    "ApplicationAdmin",
    "CallAdmin",
    "ConnectionAdmin",
    "ConversationAdmin",
    "GrantAdmin",
    "GroupAdmin",
    "GroupLinkAdmin",
    "IdentityAdmin",
    "RefreshTokenAdmin",
    "RefusalAdmin",
    "RuleAdmin",
    "ScheduleAdmin",
    "SkillAdmin",
    "SourceAdmin",
    "SuspensionAdmin",
    "ToolAdmin",
    "ToolsetAdmin",
    "ToolsetToolAdmin",
    "UsageAdmin",
    "UserAdmin",
    "VariableAdmin",
    "WebhookAdmin",
    "dashboard",
]
