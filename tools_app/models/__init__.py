"""The tables, with their constraints and querysets. Rules about what may change belong in the layers above."""

from tools_app.models import changes
from tools_app.models.agent import Agent, Skill
from tools_app.models.agent_tool import AgentTool, Policy, ToolSettings, ToolsetTool, UserValue
from tools_app.models.application import ApplicationGrant, ApplicationUser, TokenName
from tools_app.models.audit import AuditEvent
from tools_app.models.call import Approver, Call, Origin, Progress, Status
from tools_app.models.changes import Change
from tools_app.models.connection import Connection, ConsentAttempt
from tools_app.models.conversation import Conversation, Message
from tools_app.models.file import FileTotal, FileUse, StoredFile
from tools_app.models.identity import GroupLink, Identity, SignInLink
from tools_app.models.refused_call import RefusedCall
from tools_app.models.remembered_approval import RememberedApproval
from tools_app.models.role import Role
from tools_app.models.rule import Rule, RuleCount, RuleStamp
from tools_app.models.schedule import Occurrence, Schedule, ScheduleState
from tools_app.models.sent_form import SentForm
from tools_app.models.source import ProposedTool, Source, SourceDocument, SourceSession, SourceState, SourceTool
from tools_app.models.sum import Sum
from tools_app.models.suspension import Suspension, Tool
from tools_app.models.toolset import Toolset
from tools_app.models.totals import DailyTotal, OutcomeTotal, TotalsMark
from tools_app.models.usage import UsageMark, UsageTotal
from tools_app.models.variable import Variable
from tools_app.models.webhook import Delivery, Webhook, WebhookPause
from tools_app.models.worker import Stall, Ticket, Worker

__all__ = [
    "Agent",
    "AgentTool",
    "ApplicationGrant",
    "ApplicationUser",
    "Approver",
    "AuditEvent",
    "Call",
    "Change",
    "Connection",
    "ConsentAttempt",
    "Conversation",
    "DailyTotal",
    "Delivery",
    "FileTotal",
    "FileUse",
    "GroupLink",
    "Identity",
    "Message",
    "Occurrence",
    "Origin",
    "OutcomeTotal",
    "Policy",
    "Progress",
    "ProposedTool",
    "RefusedCall",
    "RememberedApproval",
    "Role",
    "Rule",
    "RuleCount",
    "RuleStamp",
    "Schedule",
    "ScheduleState",
    "SentForm",
    "SignInLink",
    "Skill",
    "Source",
    "SourceDocument",
    "SourceSession",
    "SourceState",
    "SourceTool",
    "Stall",
    "Status",
    "StoredFile",
    "Sum",
    "Suspension",
    "Ticket",
    "TokenName",
    "Tool",
    "ToolSettings",
    "Toolset",
    "ToolsetTool",
    "TotalsMark",
    "UsageMark",
    "UsageTotal",
    "UserValue",
    "Variable",
    "Webhook",
    "WebhookPause",
    "Worker",
    "changes",
]
