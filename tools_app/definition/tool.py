from __future__ import annotations

import builtins
import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypedDict, Unpack, cast, get_args

from django.utils.functional import Promise
from pydantic import BaseModel

from tools_app.definition import inputs as input_parsing
from tools_app.definition import plain_json, schema
from tools_app.definition.config import ExuluConfig
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import DeclarationError
from tools_app.definition.inputs import file_places, validators
from tools_app.definition.json_schema import normal, shown
from tools_app.definition.json_schema.parser import SchemaParser
from tools_app.definition.model import as_pydantic_ai_tool
from tools_app.definition.oauth import OAuthConfig
from tools_app.definition.params import ConfigParam
from tools_app.definition.results import Outcome, ToolResult
from tools_app.definition.user_key import UserKey

if TYPE_CHECKING:
    import pydantic_ai

PublicToolType = Literal["function", "web_search", "skill", "context"]
ToolType = PublicToolType | Literal["agent"]
Credential = OAuthConfig | UserKey
Approval = bool | Literal["reviewer"]
NeedsApproval = Approval | Callable[[Any, ToolContext], Approval]


class NoInputs(BaseModel):
    pass


class Execution(TypedDict, total=False):
    """The optional arguments of a direct execution."""

    config: ExuluConfig | None
    user: Any
    inputs: object
    project: str | None
    items: Sequence[str] | None
    conversation: str | None


class ExuluTool:
    """A typed function that agents call. It is checked when made, and read-only from then on.

    `execute` takes `(inputs, ctx)` or `(inputs)`, is sync or async, and returns or yields. Its inputs are an instance
    of `input_schema` if that is a pydantic model, and a dict if that is a JSON Schema.
    """

    id: str
    name: str
    description: str
    type: ToolType
    category: str
    input_schema: builtins.type[BaseModel] | schema.Schema | None
    config: tuple[ConfigParam, ...]
    needs_approval: NeedsApproval
    oauth: OAuthConfig | None
    user_key: UserKey | None
    background: bool
    queue: str | None
    timeout: float
    retries: int
    resumable: bool
    json_schema: schema.Schema
    _function: Callable[..., Any]
    _takes_context: bool
    _parser: input_parsing.Parser
    _passes_null = False
    revision = ""  # An imported tool's changes whenever its definition or its source's address does.
    only_reads = False  # Only an imported tool says so. Any other is taken to write.
    source = ""  # The id of the source that it was imported from.
    _variables: Mapping[str, int] = MappingProxyType(
        {}
    )  # For a setting, the variable that applies unless one is picked.
    _from_user: frozenset[str] = frozenset()  # Which of the caller's values its source's headers hold.
    _needs: tuple[str, ...] = ()  # What its source lacks, in words that follow "The tool needs".
    _own_client: OAuthConfig | None = None  # Its source's client credentials, whose token it gets as `ctx.oauth`.

    def __init__(
        self,
        *,
        id: str,
        name: str = "",
        description: str = "",
        execute: Callable[..., Any] | None = None,
        type: PublicToolType = "function",
        category: str = "default",
        input_schema: Any = None,
        config: Sequence[ConfigParam] = (),
        needs_approval: NeedsApproval = True,
        oauth: OAuthConfig | None = None,
        background: bool = False,
        queue: str | None = None,
        timeout: float = 300,
        retries: int = 0,
        user_key: UserKey | None = None,
        resumable: bool = False,
    ) -> None:
        vars(self).update(
            id=id,
            name=_text(name) or str(id).replace("_", " ").strip().capitalize(),
            description=_text(description),
            type=type,
            category=_text(category),
            input_schema=input_schema,
            config=config,
            needs_approval=needs_approval,
            oauth=oauth,
            user_key=user_key,
            background=background,
            queue=queue,
            timeout=timeout,
            retries=retries,
            resumable=resumable,
            _function=execute,
        )
        problem = next(self._problems(), None)
        if problem:
            raise DeclarationError(id, problem)
        try:
            if input_schema is None:
                exported, parser = _read(NoInputs)
            else:
                exported, parser = _read(input_schema)
        except Exception as error:  # Making a schema runs the developer's code too.
            raise DeclarationError(id, f"input_schema can't be shown to a model: {error}") from error
        try:
            if isinstance(input_schema, builtins.type):
                validators.check_constraints(input_schema)
            if parser.takes_files:
                file_places.check(parser.schema)
        except TypeError as error:
            raise DeclarationError(id, f"an input could never be valid. {error}") from None
        vars(self).update(config=tuple(config), json_schema=exported, _parser=parser, _takes_context=_takes(execute, 2))
        vars(self).update(_passes_null=parser.passes_null)

    @property
    def credential(self) -> Credential | None:
        """What it needs of its user in order to act as them at another service."""
        return self.oauth or self.user_key

    @classmethod
    def internal(cls, *, type: ToolType, **options: Any) -> ExuluTool:
        """Make a tool of a type that the framework manages. Not for application code."""
        if type == "agent":
            tool = cls(type="function", **options)
        else:
            tool = cls(type=type, **options)
        vars(tool)["type"] = type
        return tool

    def execute(self, *, agent: str, **execution: Unpack[Execution]) -> Outcome:
        """Run the tool on this thread, with all the checks and the record. Raises `Refusal` or `CallFailed`.

        When one tool calls another, the second still asks for approval. Check `outcome.status`.
        """
        return cast(Outcome, _pipeline().execute(self, agent, execution))

    async def aexecute(self, *, agent: str, **execution: Unpack[Execution]) -> Outcome:
        """Like `execute`, for async code."""
        return cast(Outcome, await _pipeline().aexecute(self, agent, execution))

    def stream(self, *, agent: str, **execution: Unpack[Execution]) -> Iterator[ToolResult]:
        """Like `execute`, but it yields each value as it comes. A call that must wait yields only its `Outcome`."""
        return cast(Iterator[ToolResult], _pipeline().stream(self, agent, execution))

    def enqueue(self, *, agent: str, **execution: Unpack[Execution]) -> str:
        """Make a job and return its id. Workers hear of it when the current transaction commits."""
        return cast(str, _pipeline().enqueue(self, agent, execution))

    @property
    def tool(self) -> pydantic_ai.Tool[Any]:
        """The tool for a pydantic-ai agent, which must be run with `deps=ToolDeps(...)`."""
        return as_pydantic_ai_tool(self, _pipeline().call_for_model, _pipeline().schema_for_model)

    def parse(self, sent: object) -> Any:
        """The inputs as the function will get them. Raises `InvalidInputs`."""
        return self._parser.parse(input_parsing.read(sent))

    def _invoke(self, inputs: object, context: ToolContext) -> object:
        if self._takes_context:
            return self._function(inputs, context)
        return self._function(inputs)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"Tool {self.id!r} is read-only. Change {name!r} in its declaration.")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"<ExuluTool {self.id}>"

    def _problems(self) -> Iterator[str]:
        if not isinstance(self.id, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", self.id):
            yield "an id is a letter or '_', then letters, digits and '_', up to 64 in all. Models call it by that."
        for option in ("name", "description", "category"):
            text = getattr(self, option)
            if not isinstance(text, str) or not text.strip():
                yield f"give it a {option}, as text that is not empty."
        if self.type not in get_args(PublicToolType):
            managed = "is unknown"
            if self.type == "agent":
                managed = "is managed by the platform"
            yield f"the type {self.type!r} {managed}. Use one of {', '.join(get_args(PublicToolType))}."
        model = self.input_schema
        if not isinstance(model, dict | None) and not (inspect.isclass(model) and issubclass(model, BaseModel)):
            yield f"input_schema is {model!r}. Give a subclass of pydantic.BaseModel, a JSON Schema as a dict, or None."
        if not (_takes(self._function, 2) or _takes(self._function, 1)):
            yield "execute must be a function of (inputs, ctx) or (inputs)."
        if not is_approval(self.needs_approval) and (
            not _takes(self.needs_approval, 2) or inspect.iscoroutinefunction(self.needs_approval)
        ):
            yield "needs_approval must be True, False, 'reviewer', or a plain (not async) function of (inputs, ctx)."
        for option in ("background", "resumable"):
            if not isinstance(getattr(self, option), bool):
                yield f"{option} must be True or False."
        if self.queue is not None and not (isinstance(self.queue, str) and re.fullmatch(r"[\w-]{1,64}", self.queue)):
            yield "queue must be a name of up to 64 letters, digits, '_' and '-'."
        if type(self.timeout) not in (int, float) or not 0 < self.timeout < math.inf:
            yield "timeout must be a number of seconds above 0."
        if type(self.retries) is not int or not 0 <= self.retries <= 100:
            yield "retries must be a whole number from 0 to 100."
        if not isinstance(self.oauth, OAuthConfig | None):
            yield "oauth must be an OAuthConfig(...)."
        elif self.oauth:
            yield from (f"oauth {problem}" for problem in self.oauth.problems())
        if not isinstance(self.user_key, UserKey | None):
            yield "user_key must be a UserKey(...)."
        elif self.user_key and self.oauth:
            yield "give it oauth or user_key, and not both."
        elif self.user_key:
            yield from (f"user_key {problem}" for problem in self.user_key.problems())
        yield from _param_problems(self.config)


def _read(described: builtins.type[BaseModel] | schema.Schema) -> tuple[schema.Schema, input_parsing.Parser]:
    """The schema that models see, and the parser."""
    if isinstance(described, dict):
        source = normal.normalized(described)
        return shown.export(source), SchemaParser(source)
    source = schema.of_model(described)
    return schema.export(source), input_parsing.ModelParser(described, source)


def is_approval(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and value == "reviewer")


def _text(value: object) -> object:
    """Lazy text is translated once, into the language that is active when the tool is declared."""
    if isinstance(value, str | Promise):
        return plain_json.storable(str(value))
    return value


def _param_problems(params: object) -> Iterator[str]:
    if not isinstance(params, list | tuple) or not all(isinstance(each, ConfigParam) for each in params):
        yield "config must be a list of ConfigParam(...)."
        return
    for index, param in enumerate(params):
        problem = param.problem()
        if problem:
            yield f"config param {param.name!r} {problem}"
        if any(param.name == earlier.name for earlier in params[:index]):
            yield f"config param {param.name!r} is declared twice. Rename or remove one."


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True


def _pipeline() -> ModuleType:
    """This import points up the layers. It is made on first use, because the pipeline needs Django's models."""
    from tools_app.calls import direct

    return direct
