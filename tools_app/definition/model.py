"""Where tools meet language models. pydantic-ai is imported only when one of these is used."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from django.utils.module_loading import import_string

from tools_app.definition.errors import InvalidInputs, Refusal
from tools_app.definition.results import Outcome

if TYPE_CHECKING:
    import httpx2
    import pydantic_ai
    from pydantic_ai.models import Model

    from tools_app.definition.tool import Execution, ExuluTool

# Each provider's model and provider classes, and its usual address.
PROVIDERS = {
    "openai-compatible": ("openai.OpenAIChatModel", "openai.OpenAIProvider", None),
    "openai": ("openai.OpenAIResponsesModel", "openai.OpenAIProvider", "https://api.openai.com/v1"),
    "anthropic": ("anthropic.AnthropicModel", "anthropic.AnthropicProvider", "https://api.anthropic.com"),
    "google": ("google.GoogleModel", "google.GoogleProvider", None),
}
_OPTIONS: dict[str, dict[str, Any]] = {
    # The Responses API would otherwise keep every chat.
    "openai": {"settings": {"openai_store": False}},
    # Going by the model's name alone, pydantic-ai would refuse to send tools that this server may well take.
    "openai-compatible": {"profile": {"openai_chat_function_tools_require_reasoning_off": False}},
}


@dataclass(frozen=True)
class AgentModel:
    """`ctx.model`: the model that an admin has set for the agent."""

    provider: str
    name: str
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)

    def for_pydantic_ai(self, http_client: httpx2.AsyncClient | None = None) -> Model:
        """The model as a pydantic-ai object. Raises ImportError if the provider's extra isn't installed."""
        # OpenAI's reasoning models take tools only through its Responses API, which a gateway may not have.
        kind = self.provider
        if self.provider == "openai" and self.base_url:
            kind = "openai-compatible"
        model_class, provider_class, usual_url = PROVIDERS[kind]
        # The key is never None. Otherwise the SDK would send one from the environment to an address that an admin
        # typed.
        provider = import_string(f"pydantic_ai.providers.{provider_class}")(
            api_key=self.api_key or "none", base_url=self.base_url or usual_url, http_client=http_client
        )
        make = import_string(f"pydantic_ai.models.{model_class}")
        model: Model = make(self.name, provider=provider, **_OPTIONS.get(kind, {}))
        return model


@dataclass(frozen=True)
class ToolDeps:
    """The `deps` for `tool.tool`. Any object or dict with these names will do."""

    agent: str
    user: Any = None
    conversation: str | None = None


def as_pydantic_ai_tool(
    tool: ExuluTool,
    call: Callable[[ExuluTool, str, Execution], Awaitable[Outcome]],
    schema_on: Callable[[ExuluTool, str], Awaitable[dict[str, Any]]],
) -> pydantic_ai.Tool[Any]:
    from pydantic_ai import ModelRetry, Tool, ToolReturn

    async def without_fixed_inputs(run: Any, definition: Any) -> Any:
        agent = _among_deps(run, "agent")
        if agent:
            return replace(definition, parameters_json_schema=await schema_on(tool, agent))
        return definition

    async def function(run: Any, /, **inputs: Any) -> Any:
        given = functools.partial(_among_deps, run)
        if not given("agent"):
            raise TypeError(f"Tool {tool.id!r} needs to know its agent. Run with deps=ToolDeps(agent=..., user=...).")
        try:
            execution: Execution = {"user": given("user"), "conversation": given("conversation"), "inputs": inputs}
            outcome = await call(tool, given("agent"), execution)
        except InvalidInputs as refusal:
            raise ModelRetry(refusal.detail) from None
        except Refusal as refusal:
            return refusal.model_output
        # The model isn't shown the metadata, so it never sees the link in it.
        return ToolReturn(outcome.model_output, metadata=outcome)

    made = Tool.from_schema(function, tool.id, tool.description, tool.json_schema, takes_ctx=True)
    made.prepare = without_fixed_inputs
    made.strict = False  # Otherwise each open object is closed for OpenAI, so that only {} fits it.
    return made


def _among_deps(run: Any, name: str) -> Any:
    if isinstance(run.deps, Mapping):
        return run.deps.get(name)
    return getattr(run.deps, name, None)
