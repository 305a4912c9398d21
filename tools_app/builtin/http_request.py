import re
import time
from typing import Any, Literal
from urllib.parse import unquote

import httpx2
from pydantic import BaseModel, Field

from tools_app import ConfigParam, ExuluTool, ToolContext, ToolError
from tools_app.builtin.failures import as_tool_errors
from tools_app.definition import plain_json
from tools_app.runtime import http

MAX_REDIRECTS = 3
READING = ("GET", "HEAD")
# With these and with any 5xx, the service has not served us. Other statuses, such as 404, are its answer.
NOT_SERVED = (401, 403, 407, 408, 429)


class Request(BaseModel):
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    path: str = Field(max_length=2000, description="Below the service's base URL, such as /orders/7.")
    query: dict[str, str | int | float | bool] = Field({}, description="Query parameters.")
    body: dict[str, Any] | list[Any] | None = Field(None, description="Sent as JSON.")


def needs_approval(inputs: Request, ctx: ToolContext) -> bool:
    """Nobody is asked about a method that `send` will refuse."""
    return inputs.method not in READING and inputs.method in _methods(ctx)


def send(inputs: Request, ctx: ToolContext) -> dict[str, Any]:
    settings = ctx.config
    methods = _methods(ctx)
    if inputs.method not in methods:
        raise ToolError(f"{inputs.method} is not allowed here. Allowed: {', '.join(methods) or 'none'}.")
    base = _base(settings["base_url"])
    url = _below(base, inputs.path)
    if inputs.query:
        url = url.copy_merge_params(inputs.query)
    headers = {}
    if settings["api_key"]:
        headers[settings["key_header"]] = settings["key_prefix"] + settings["api_key"].strip()
    deadline = time.monotonic() + settings["timeout_seconds"]
    for _ in range(MAX_REDIRECTS + 1):
        with as_tool_errors(seconds=settings["timeout_seconds"]):
            reply = http.fetch(
                inputs.method,
                url,
                seconds=deadline - time.monotonic(),
                max_bytes=int(settings["max_bytes"]),
                is_cancelled=lambda: ctx.cancelled,
                headers=headers,
                json=inputs.body,
            )
        if reply.location is None or inputs.method not in READING:  # A write is never sent twice.
            return _result(reply)
        url = url.join(reply.location)
        if not _is_inside(base, url):
            raise ToolError("The service redirected to an address outside its base URL, which was not followed.")
    raise ToolError(f"The service redirected more than {MAX_REDIRECTS} times.")


def _methods(ctx: ToolContext) -> list[str]:
    return re.findall("[A-Z]+", ctx.config["methods"].upper())


def _result(reply: http.Reply) -> dict[str, Any]:
    result = {"status": reply.status, "body": reply.text}
    if reply.is_cut:
        result["truncated"] = True
    if reply.status in NOT_SERVED or reply.status >= 500:
        raise ToolError(plain_json.dumps(result))
    return result


def _base(text: str) -> httpx2.URL:
    if not re.fullmatch(r"https?://[^\s/?#]+(/[^\s?#]*)?", text.strip()):
        raise ToolError("An administrator must set 'base_url' to an http or https URL with no query.")
    return httpx2.URL(text.strip().rstrip("/") + "/")


def _below(base: httpx2.URL, path: str) -> httpx2.URL:
    is_relative = not re.match(r"\s*(//|[A-Za-z][A-Za-z0-9+.-]*:/)", path) and _is_plain(path.partition("?")[0])
    if is_relative and path.isprintable():
        url = httpx2.URL(f"{base}{path.lstrip('/')}")
        if _is_inside(base, url):
            return url
    raise ToolError("The path must stay below the service's base URL: no '..', no backslash and no full URL.")


def _is_inside(base: httpx2.URL, url: httpx2.URL) -> bool:
    path = url.raw_path.decode().partition("?")[0]
    same_origin = (url.scheme, url.netloc, url.userinfo) == (base.scheme, base.netloc, base.userinfo)
    return same_origin and f"{path}/".startswith(base.raw_path.decode()) and _is_plain(path)


def _is_plain(path: str) -> bool:
    """Whether the path holds no ".." for any server, however many times that server decodes it."""
    while unquote(path) != path:
        path = unquote(path)
    return "\\" not in path and path.isprintable() and not re.search(r"(^|/)\s*\.\.+\s*($|[/;?#])", path)


http_request = ExuluTool(
    id="http_request",
    name="HTTP request",
    description="Sends an HTTP request to the one service that an administrator has set, and gives its reply.",
    category="built-in",
    input_schema=Request,
    config=[
        ConfigParam("base_url", "Every request stays below this, such as https://api.example.com/v1.", "string"),
        ConfigParam("methods", "The methods that the model may use, with commas between.", "string", default="GET"),
        ConfigParam("api_key", "Sent with each request.", "variable", required=False),
        ConfigParam("key_header", "The header that carries the key.", "string", default="Authorization"),
        ConfigParam("key_prefix", "What stands before the key in that header.", "string", default="Bearer "),
        ConfigParam("timeout_seconds", "For the whole request.", "number", default=20),
        ConfigParam("max_bytes", "The reply is cut off after this.", "number", default=200_000),
    ],
    needs_approval=needs_approval,
    execute=send,
)
