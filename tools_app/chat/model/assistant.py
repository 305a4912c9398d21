"""An agent, ready to answer one user: its model, its instructions and the tools that it may call for them."""

import asyncio
import functools
import logging
import weakref
from collections.abc import AsyncGenerator, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import httpx2
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError, ModelRequestRejectedError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from tools_app.agents import access, from_user, language_model, tool_search
from tools_app.calls.order import Order
from tools_app.chat.content import ToolCall
from tools_app.chat.model import searching
from tools_app.definition import dialects, fixed_inputs, plain_json
from tools_app.definition.errors import Conflict, ToolError
from tools_app.definition.model import AgentModel
from tools_app.definition.schema import Schema
from tools_app.models import Agent, Call, Origin
from tools_app.models.fields import User
from tools_app.people import identity
from tools_app.runtime import database, masking

logger = logging.getLogger(__name__)

SILENCE_SECONDS = 120  # How long a model may send nothing. A local one may first have to load.
MAX_TOOLS = 128  # OpenAI's limit for a chat. With more, a model of any provider searches for its tools.
OTHER_WORDS_FOR_STOP = ("eos", "eos_token", "end_turn", "stop_sequence")  # From servers that imitate OpenAI's.
REFUSAL_CHARS = 1000

_REJECTED = (
    "refused the request. The latest message, or what its tools gave, may be too long for this model, or the model may "
    "take no tools. Try a shorter message."
)
_ADVICE = {
    **dict.fromkeys((400, 413, 422), ("rejected", _REJECTED)),
    **dict.fromkeys((401, 403), ("not_configured", "refused the key. An administrator must correct it.")),
    404: ("provider_error", "doesn't know this model. An administrator must check its name and base URL."),
    429: ("unavailable", "is limiting our requests. Try again in a moment."),
}

_clients: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, httpx2.AsyncClient] = weakref.WeakKeyDictionary()
_tls = functools.cache(httpx2.create_ssl_context)


class TurnFailed(ToolError):
    """The model gave no usable reply. The message is for the user, and holds no error text of the provider's."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Assistant:
    agent: Agent
    model: AgentModel
    offers: dict[str, access.Offer]  # By name. If the model `searches`, they are only those that have been looked up.
    user: User | None
    conversation: str | None
    searches: bool = False
    instructions: str = ""
    aliases: dict[str, str] = field(default_factory=dict)  # By the tools' ids.
    project: str | None = None
    items: Sequence[str] | None = None
    parent: Call | None = None

    @classmethod
    def of(cls, user: User | None, agent_id: str, conversation: str | None) -> "Assistant":
        """Get the agent ready to answer this user. Raises `Refusal`."""
        agent = access.agent_for(user, agent_id)
        identity.as_stored(user)  # Read now, because `fixed_for` is used on the event loop.
        model = language_model.model_of(agent)
        if model is None:
            raise Conflict(
                f"The agent {agent_id!r} has no model. An administrator must set one.", code="not_configured"
            )
        try:
            _connected(model, _any_client())  # Imports the provider's SDK here, and not on the event loop.
        except ImportError:
            detail = (
                f"The provider {model.provider} isn't installed. Install exulu-platform with the extra of that name."
            )
            raise Conflict(detail, code="not_configured") from None
        searches = agent.tool_search or agent.tools.filter(enabled=True, hidden=False).order_by()[MAX_TOOLS:].exists()
        if searches:
            offers = {}
        else:
            offers = {each.tool.id: each for each in access.offers(agent, user)}
        instructions = language_model.instructions_for(agent, user)
        aliases = dict(agent.tools.filter(alias__gt="").order_by().values_list("tool_id", "alias"))
        return cls(agent, model, offers, user, conversation, searches, instructions, aliases)

    def look_up(self, tool_ids: Iterable[str]) -> None:
        """Add these to `offers`, if the user may call them. A tool's fixed and secret inputs are known only then."""
        if self.searches:
            missing = sorted(set(tool_ids) - self.offers.keys() - {tool_search.NAME})
        else:
            missing = []
        for start in range(0, len(missing), 1000):
            found = access.offers(self.agent, self.user, missing[start : start + 1000])
            self.offers.update({each.tool.id: each for each in found})

    def offer_of(self, name: str) -> access.Offer | None:
        """A model may call a tool by its id, although it was given an alias."""
        by_id = (offer for offer in self.offers.values() if offer.row.tool_id == name)
        return self.offers.get(name) or next(by_id, None)

    def id_behind(self, name: str) -> str:
        """The id of the tool that the model was offered under this name. It is empty if there is none."""
        offer = self.offer_of(name)
        if offer:
            return offer.row.tool_id
        return ""

    def only_reads(self, name: str) -> bool:
        offer = self.offer_of(name)
        return bool(offer and offer.tool.only_reads)

    def fixed_for(self, tool_id: str) -> fixed_inputs.Placed:
        offer = self.offer_of(tool_id)
        if offer:
            return from_user.placed_unchecked(offer.tool, offer.row, self.user)
        return ()

    def as_asked(self, tool_id: str, shown: Any) -> Any:
        """The user is shown a call with its fixed inputs. The model isn't, or it would send them next time."""
        paths = [path for path, _ in self.fixed_for(tool_id)]
        if paths and isinstance(shown, dict):
            return fixed_inputs.taken_out(shown, paths)
        return shown

    def order(self, tool_call: ToolCall, asked_at: datetime) -> Order:
        return Order(
            tool=tool_call.tool_id or tool_call.name,
            agent_id=self.agent.pk,
            user=self.user,
            origin=Origin.CHAT,
            inputs=tool_call.args,
            conversation=self.conversation,
            project=self.project,
            items=self.items,
            parent=self.parent,
            idempotency_key=tool_call.key,
            created_at=asked_at,
        )

    async def reply(self, history: list[ai.ModelMessage]) -> AsyncGenerator[ai.ModelResponseStreamEvent, None]:
        """Stream the model's next message, and add it to `history`. Raises `TurnFailed`."""
        parameters = ModelRequestParameters(
            function_tools=await self._tools(history),
            instruction_parts=[ai.InstructionPart(self.instructions)] if self.instructions else None,
        )
        with masking.hidden_from_logs(masking.Mask([self.model.api_key or ""])):
            try:
                request = model_request_stream(
                    _connected(self.model, _client()),
                    history,
                    model_settings={"timeout": SILENCE_SECONDS},
                    model_request_parameters=parameters,
                )
                # The provider's SDK tries again after its own timeout, so this one covers all the tries.
                async with asyncio.timeout(SILENCE_SECONDS) as first_word, request as stream:
                    first_word.reschedule(None)
                    async for event in stream:
                        yield event
            except Exception as error:
                logger.warning("The model of the agent %s failed: %r", self.agent.pk, error)
                raise _explained(error) from None
        history.append(stream.get())

    def can_take(self, offer: access.Offer) -> bool:
        return self.model.provider != "anthropic" or not dialects.obstacle(offer.tool, "anthropic")

    async def _tools(self, history: Sequence[ai.ModelMessage]) -> list[ToolDefinition]:
        if self.searches:
            return await database.query(self._found_tools, searching.at_hand(history))
        offers = filter(self.can_take, self.offers.values())
        return [_definition(each.tool.id, each.description, each.tool.json_schema) for each in offers]

    def _found_tools(self, tool_ids: Sequence[str]) -> list[ToolDefinition]:
        self.look_up(tool_ids)
        offers = filter(self.can_take, (self.offers[tool_id] for tool_id in tool_ids if tool_id in self.offers))
        return [_definition(*each) for each in searching.definitions(offers)]


def _definition(name: str, description: str, schema: Schema) -> ToolDefinition:
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)


def shortfall(reply: ai.ModelResponse) -> TurnFailed | None:
    """Why the model's reply isn't a whole one, if it isn't. The tool calls of such a reply are never made."""
    if reply.finish_reason == "content_filter":
        words = plain_json.storable(str((reply.provider_details or {}).get("refusal") or ""))[:REFUSAL_CHARS]
        return TurnFailed("refused", f"The model refused to answer. {words}".strip())
    if reply.finish_reason == "length":
        return TurnFailed("cut_off", "The reply was cut off, because the model reached its limit of length.")
    if reply.finish_reason == "error":
        return TurnFailed("cut_off", "The reply was cut off by the model's provider.")
    if not _has_come_to_its_end(reply):
        return TurnFailed("cut_off", "The reply was cut off before the model had finished.")
    if not (reply.tool_calls or (reply.text or "").strip()):
        return TurnFailed("empty", "The model replied with nothing.")
    return None


def _has_come_to_its_end(reply: ai.ModelResponse) -> bool:
    """The provider itself must have said so. pydantic-ai fills in "stop" for a stream that gives no reason."""
    said = (reply.provider_details or {}).get("finish_reason")
    if not said:
        return False
    return reply.finish_reason in ("stop", "tool_call") or said in OTHER_WORDS_FOR_STOP


def _explained(error: Exception) -> TurnFailed:
    if isinstance(error, ModelHTTPError):
        kind, advice = _ADVICE.get(error.status_code, ("provider_error", f"answered HTTP {error.status_code}."))
        return TurnFailed(kind, f"The model's provider {advice}")
    if isinstance(error, ModelRequestRejectedError):
        advice = "The model can't take this request, so trying again won't help. The server's log says why."
        return TurnFailed("rejected", advice)
    if isinstance(error, ModelAPIError | httpx2.HTTPError | TimeoutError):
        advice = "The model could not be reached, or did not answer in time. Try again in a moment."
        return TurnFailed("unavailable", advice)
    return TurnFailed("provider_error", "The model's reply could not be read. The server's log says why.")


@functools.lru_cache(maxsize=256)
def _connected(model: AgentModel, client: httpx2.AsyncClient) -> Model:
    """pydantic-ai's model object. It is cached, because making a provider's client delays the first token."""
    return model.for_pydantic_ai(client)


def _client() -> httpx2.AsyncClient:
    """The HTTP client of the running event loop. Turns share it, and so reuse their connections."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        _clients[loop] = _new_client()
    return _clients[loop]


@functools.cache
def _any_client() -> httpx2.AsyncClient:
    """An HTTP client that never sends anything. Passing it keeps a provider's SDK from making one."""
    return _new_client()


def _new_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(verify=_tls(), timeout=SILENCE_SECONDS, limits=httpx2.Limits(max_connections=None))
