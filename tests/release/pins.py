"""Describes what programs may rely on, as one fact a line. pinned/ holds those that a release's docs show.

A line never depends on its neighbours, so a new name, optional argument, route or field only adds lines, while a
removal or a change makes one disappear. This file runs inside the installation that it describes.
"""

import argparse
import dataclasses
import enum
import inspect
import json
import re
import uuid
from importlib import import_module
from pathlib import Path

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, call_command, get_commands, load_command_class
from django.test import Client
from django.urls import URLResolver, get_resolver

FOLDER = Path(__file__).with_name("pinned")
OURS = ("tools_app", "exulu_platform")


def describe(deployment):
    """The lines of each file in pinned/, as they are true of `deployment`, which may be empty."""
    code = f"import runpy; print(runpy.run_path({__file__!r})['_as_json']())"
    return json.loads(deployment.manage("shell", "--no-imports", "--command", code, env={"EXULU_DEMO": "true"}).stdout)


def _as_json():
    call_command("migrate", verbosity=0)
    parts = (python, routes, rest, commands, permissions)
    return json.dumps({part.__name__: list(dict.fromkeys(part())) for part in parts})


def python():
    package, testing, signals = (import_module(f"tools_app{name}") for name in ("", ".testing", ".signals"))
    for name in package.__all__:
        yield from _object(name, getattr(package, name))
    for name in ("submit", "approve", "deny"):
        yield from _object(f"testing.{name}", getattr(testing, name))
    yield from _object("signals.call_finished", signals.call_finished)
    yield from _object("asgi.wrap", import_module("tools_app.asgi").wrap)


def _object(name, value):
    if inspect.isclass(value):
        yield from _class(name, value)
    elif inspect.isroutine(value):
        yield from _function(name, value)
    else:
        yield f"{name} is an instance of {type(value).__name__}"


def _class(name, cls):
    yield f"{name} is a class"
    yield from (f"{name} is a kind of {base.__name__}" for base in cls.__mro__[1:-1])
    ours = [base for base in cls.__mro__ if base.__module__.startswith(OURS)]
    fields = getattr(cls, "model_fields", None)
    if fields is not None or any("__init__" in vars(base) for base in ours):
        yield from _function(name, cls)
    members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    for member in sorted(members - {"model_config"}):
        if not member.startswith("_"):
            value = getattr(cls, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            yield from _function(f"{name}.{member}", value) if is_method else [f"{name}.{member}"]


def _function(name, function):
    arguments = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    arguments = [each for each in arguments if not each.name.startswith("_")]
    named = [each for each in arguments if each.kind not in {each.VAR_POSITIONAL, each.VAR_KEYWORD}]
    required = ", ".join(sorted(each.name for each in named if each.default is each.empty))
    yield f"{name}() requires {required or 'nothing'}"
    if inspect.iscoroutinefunction(function):
        yield f"{name}() is awaited"
    for position, each in enumerate(arguments, start=1):
        if each not in named:
            yield f"{name}({'*' if each.kind is each.VAR_POSITIONAL else '**'})"
            yield from (f"{name}({option}=...) by name" for option in _unpacked(function, each))
            continue
        argument = each.name if each.default is each.empty else f"{each.name}={_default(each.default)}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name}({argument}) by name"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name}({argument}) at position {position}"


def _unpacked(function, argument):
    """The names that an argument such as `**options: Unpack[Options]` stands for."""
    if match := re.fullmatch(r"Unpack\[(\w+)\]", str(argument.annotation)):
        return function.__globals__[match[1]].__annotations__
    return ()


def _default(value):
    if isinstance(value, enum.Enum):
        value = value.value
    if dataclasses.is_dataclass(value) or callable(value) or " at 0x" in repr(value):
        return "..."
    return repr(value)


def routes():
    """Each address, and for those outside the admin and REST, whether it takes GET and POST."""
    user = get_user_model().objects.create(username=uuid.uuid4().hex)
    client = Client(headers={"Host": "localhost"}, raise_request_exception=False)
    for route in _patterns(get_resolver().url_patterns, "/"):
        yield route
        if not route.startswith(("/admin/", "/api/", "/demo/")):
            path = re.sub(r"<[^>]+>", "1", re.sub(r"<uuid:\w+>", str(uuid.UUID(int=1)), route))
            for method in ("GET", "POST"):
                client.force_login(user, "django.contrib.auth.backends.ModelBackend")
                if client.generic(method, path).status_code != 405:
                    yield f"{route} takes {method}"


def _patterns(patterns, prefix):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from _patterns(each.url_patterns, f"{prefix}{each.pattern}")
        else:
            yield f"{prefix}{each.pattern}"


def rest():
    document = Client(headers={"Host": "localhost"}).get("/api/v1/openapi.json").json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield f"{route} is {operation['operationId']}"
            for each in operation.get("parameters", ()):
                need = "needs" if each.get("required") else "takes"
                yield from _schema(f"{route} {need} {each['in']} {each['name']}", each["schema"])
            bodies = {"takes": operation.get("requestBody", {})}
            bodies |= {f"gives {status}": reply for status, reply in operation["responses"].items()}
            for verb, body in bodies.items():
                for media_type, content in body.get("content", {"nothing": {}}).items():
                    if body:
                        yield from _schema(f"{route} {verb} {media_type}", content.get("schema", {}))
    for name, schema in document["components"]["schemas"].items():
        yield from _schema(name, schema)


def _schema(name, schema):
    kind = schema.get("$ref", "").rpartition("/")[2] or schema.get("type")
    yield f"{name}: {kind}" if kind else name
    yield from (f"{name} may be {json.dumps(value)}" for value in schema.get("enum", ()))
    if "default" in schema:
        yield f"{name} is {json.dumps(schema['default'])} by default"
    for option in (*schema.get("allOf", ()), *schema.get("oneOf", ()), *schema.get("anyOf", ())):
        yield from _schema(name, option)
    if "items" in schema:
        yield from _schema(f"{name}[]", schema["items"])
    for field, inner in schema.get("properties", {}).items():
        yield from _schema(f"{name}.{field}", inner)
        yield f"{name}.{field} is {'required' if field in schema.get('required', ()) else 'optional'}"


def commands():
    djangos = {action.dest for action in BaseCommand().create_parser("exulu", "any")._actions}
    for name, app in sorted(get_commands().items()):
        if app.startswith(OURS) and name != "shell":
            actions = load_command_class(app, name).create_parser("exulu", name)._actions
            actions = [action for action in actions if action.dest not in djangos]
            yield f"{name} comes with {app}"
            yield f"{name} requires {', '.join(each.dest for each in actions if each.required) or 'nothing'}"
            positional = [action for action in actions if not action.option_strings]
            for action in actions:
                for flag in action.option_strings or [f"argument {positional.index(action) + 1}"]:
                    takes = {0: "no value", None: "a value"}.get(action.nargs, f"values ({action.nargs})")
                    repeats = ", repeatable" if isinstance(action, argparse._AppendAction) else ""
                    yield f"{name} {flag} is {action.dest}: {takes}{repeats}, {action.default!r} by default"
                    yield from (f"{name} {flag} may be {choice}" for choice in action.choices or ())


def permissions():
    for model in apps.get_app_config("tools_app").get_models():
        options = model._meta
        yield from (f"tools_app.{action}_{options.model_name}" for action in options.default_permissions)
        yield from (f"tools_app.{codename}" for codename, _ in options.permissions)
