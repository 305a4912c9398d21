"""A function with type hints and a docstring, as a tool."""

import functools
import inspect
import re
import sys
import typing
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from tools_app.definition import docstrings
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import DeclarationError
from tools_app.definition.tool import ExuluTool

_OPTIONS = [name for name in inspect.signature(ExuluTool).parameters if name not in ("execute", "input_schema")]


def tool_from(function: Callable[..., Any], **options: Any) -> ExuluTool:
    """The function may also be a bound method, a `functools.partial` or an object with `__call__`."""
    origin, bound = _origin(function)
    name = getattr(function, "__name__", None) or getattr(origin, "__name__", None) or _class_name(origin)
    tool_id = options.setdefault("id", name)
    problem = _problem(function, options)
    if problem:
        raise DeclarationError(tool_id, problem)
    docstring = _docstring(function, origin)
    options.setdefault("description", docstring)
    if not options["description"]:
        raise DeclarationError(tool_id, "give the function a docstring. Models read it as the tool's description.")

    described = docstrings.parameters(docstring)
    parameters = _parameters(tool_id, function, bound)
    fields: dict[str, Any] = {}
    field_of: dict[str, str] = {}
    wants_context = []
    for parameter in parameters.values():
        hint = _hint(tool_id, parameter, origin)
        if _is_context(hint):
            wants_context.append(parameter.name)
            continue
        field = field_of[parameter.name] = _field_name(parameter.name, [*parameters, *fields])
        if field != parameter.name:
            hint = Annotated[hint, Field(alias=parameter.name)]
        if parameter.name in described:
            hint = Annotated[hint, described[parameter.name]]
        if parameter.default is parameter.empty:
            fields[field] = (hint, ...)
        else:
            fields[field] = (hint, parameter.default)

    def execute(inputs: BaseModel, context: ToolContext) -> Any:
        arguments = {name: getattr(inputs, field) for name, field in field_of.items()}
        return function(**arguments, **dict.fromkeys(wants_context, context))

    try:
        model = create_model(name, __config__=ConfigDict(protected_namespaces=()), **fields)
    except Exception as error:  # pydantic raises many kinds, such as SchemaError for a pattern that it can't compile.
        problem = (
            "its parameters must have types that JSON can carry, and constraints that pydantic takes. "
            f"One that takes a file must have the type tools_app.File. {error}"
        )
        raise DeclarationError(tool_id, problem) from error
    return ExuluTool(input_schema=model, execute=execute, **options)


def _problem(function: Any, options: dict[str, Any]) -> str | None:
    if isinstance(function, ExuluTool):
        return "it is a tool already. Pass it to exulu.register()."
    if hasattr(function, "args_schema") and hasattr(function, "invoke"):
        return (
            "it is a LangChain tool. Pass its function, as in exulu.tool(it.func, id=it.name, "
            "description=it.description), or write a function that calls it.invoke()."
        )
    if not callable(function):
        return f"exulu.tool takes a function, not a {type(function).__name__}. Write a function that calls it."
    unknown = [name for name in options if name not in _OPTIONS]
    if unknown:
        return f"exulu.tool has no option {unknown[0]!r}. Its options are: {', '.join(_OPTIONS)}."
    return None


def _origin(function: Any) -> tuple[Any, set[str]]:
    """What is inside any partials and decorators, and the names of the arguments that the partials have bound."""
    bound: set[str] = set()
    function = _undecorated(function)
    while isinstance(function, functools.partial):
        bound |= set(function.keywords)
        function = _undecorated(function.func)
    return function, bound


def _undecorated(function: Any) -> Any:
    return inspect.unwrap(function, stop=lambda each: isinstance(each, functools.partial))


def _class_name(instance: object) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(instance).__name__).lower()


def _docstring(function: Any, origin: Any) -> str | None:
    if function.__doc__ != functools.partial.__doc__ and (inspect.isroutine(function) or function is not origin):
        return inspect.getdoc(function)
    if inspect.isroutine(origin) or inspect.isclass(origin):
        of_call = None
    else:
        of_call = origin.__call__.__doc__
    if of_call:
        return inspect.cleandoc(of_call)
    return inspect.getdoc(origin)


def _parameters(tool_id: str, function: Any, bound: Collection[str]) -> dict[str, inspect.Parameter]:
    """A bound argument is no input. Otherwise a caller could replace it."""
    inner = _undecorated(function)
    if isinstance(inner, functools.partial):
        # After `update_wrapper`, a partial would show the whole signature of its function.
        function = functools.partial(inner.func, *inner.args, **inner.keywords)
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError) as error:
        problem = f"its signature can't be read ({error}). Write a function with type hints that calls it."
        raise DeclarationError(tool_id, problem) from error
    return {name: each for name, each in parameters.items() if name not in bound}


def _hint(tool_id: str, parameter: inspect.Parameter, origin: Any) -> Any:
    name = parameter.name
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise DeclarationError(tool_id, f"the parameter {name!r} can't be passed by name. Make it a plain one.")
    if parameter.annotation is parameter.empty:
        if name in ("self", "cls"):
            raise DeclarationError(tool_id, "a method needs its object. Declare it as in exulu.tool(Shop().refund).")
        if name in ("ctx", "context"):
            example = "ToolContext"
        else:
            example = "str"
        raise DeclarationError(tool_id, f"the parameter {name!r} needs a type hint, such as `{name}: {example}`.")
    module = sys.modules.get(getattr(origin, "__module__", ""))
    names = getattr(origin, "__globals__", None) or getattr(module, "__dict__", {})
    generics = {each.__name__: each for each in getattr(origin, "__type_params__", ())}
    try:
        alone = SimpleNamespace(__annotations__={name: parameter.annotation})
        return typing.get_type_hints(alone, names, generics, include_extras=True)[name]
    except Exception as error:  # A hint in quotes can be any expression.
        problem = f"the type hint of {name!r} can't be resolved ({error}). Import it at run time."
        raise DeclarationError(tool_id, problem) from error


def _is_context(hint: Any) -> bool:
    if typing.get_origin(hint) is Annotated:
        bare = typing.get_args(hint)[0]
    else:
        bare = hint
    return bare in (ToolContext, ToolContext | None)


def _field_name(name: str, taken: Collection[str]) -> str:
    """pydantic keeps names such as `json` and `copy` for itself, and those that begin with an underscore."""
    if not name.startswith("_") and name != "Config" and not hasattr(BaseModel, name):
        return name
    field = f"{name.lstrip('_') or 'field'}_"
    while field in taken:
        field += "_"
    return field
