"""A client for Exulu Platform. Start with `Client`, or with `AsyncClient` in async code."""

from exulu_client.blocking import Client
from exulu_client.client import AsyncClient
from exulu_client.errors import ExuluError, Refused, UnexpectedReply, Unreachable
from exulu_client.messages import Conversation, ConversationSummary, Message, ToolCall
from exulu_client.shapes import (
    Action,
    Agent,
    Call,
    Connected,
    Connection,
    Erasure,
    File,
    Progress,
    Result,
    Tool,
    User,
    UserToken,
)
from exulu_client.tokens import ClientCredentials

__all__ = [
    "Action",
    "Agent",
    "AsyncClient",
    "Call",
    "Client",
    "ClientCredentials",
    "Connected",
    "Connection",
    "Conversation",
    "ConversationSummary",
    "Erasure",
    "ExuluError",
    "File",
    "Message",
    "Progress",
    "Refused",
    "Result",
    "Tool",
    "ToolCall",
    "UnexpectedReply",
    "Unreachable",
    "User",
    "UserToken",
]
