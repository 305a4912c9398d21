"""An MCP tool's result as one of ours: text for the model, and files."""

import base64
import contextlib
import mimetypes
import re
from collections.abc import Iterator
from urllib.parse import unquote

from mcp import types

from tools_app.definition import plain_json
from tools_app.definition.errors import ToolError
from tools_app.definition.results import ToolResult
from tools_app.sources.base import Endpoint, Invocation, OutcomeUnknown

# The SDK answers a server's request for one of these with such words, and servers pass them on as their error.
_OUR_REFUSAL = re.compile(r"\b(Sampling|Elicitation|List roots) not supported\b")


def of(result: types.CallToolResult, invocation: Invocation) -> ToolResult:
    """Raises `ToolError` if the tool reports an error."""
    texts = [text for text in map(_text, result.content) if text]
    if result.is_error:
        said = "\n".join(texts)
        if not said and result.structured_content:
            said = plain_json.dumps(result.structured_content)
        if is_our_refusal(said):
            raise declined(invocation.endpoint)
        raise ToolError(said)
    if result.structured_content is not None and not _is_said(result.structured_content, texts):
        texts.append(plain_json.dumps(result.structured_content))
    files = [invocation.file(*each) for each in _attached(result, invocation.endpoint)]
    return ToolResult("\n".join(texts) or None, files=files or None)


def is_our_refusal(said: str) -> bool:
    return _OUR_REFUSAL.search(said) is not None


def declined(endpoint: Endpoint) -> OutcomeUnknown:
    return OutcomeUnknown(
        f"The source {endpoint.source} asked for a model's answer, for folders or for a form during the call. "
        "We give a source none of these, so this tool can't be used here."
    )


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        text = f"{block.title or block.name}: {block.uri}"
        if block.description:
            text += f" ({block.description})"
        return text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return ""


def _is_said(data: object, texts: list[str]) -> bool:
    """Servers repeat structured content as text, and wrap a plain value as `{"result": ...}`."""
    if isinstance(data, dict) and len(data) == 1:
        bare = next(iter(data.values()))
    else:
        bare = data
    said: list[object] = list(texts)
    for index, text in enumerate(texts):
        with contextlib.suppress(ValueError):
            said[index] = plain_json.loads(text)
    return any(each in (*texts, *said, texts, said) for each in (data, bare))


def _attached(result: types.CallToolResult, endpoint: Endpoint) -> Iterator[tuple[bytes, str, str | None]]:
    """The content, name and media type of each file."""
    for block in result.content:
        if isinstance(block, types.ImageContent | types.AudioContent):
            name = f"{block.type}{mimetypes.guess_extension(block.mime_type) or ''}"
            yield _decoded(block.data, endpoint), name, block.mime_type
        elif isinstance(block, types.EmbeddedResource):
            resource = block.resource
            name = unquote(str(resource.uri).partition("?")[0].rstrip("/").rpartition("/")[2])
            if isinstance(resource, types.TextResourceContents):
                yield resource.text.encode(errors="replace"), name, resource.mime_type or "text/plain"
            else:
                yield _decoded(resource.blob, endpoint), name, resource.mime_type


def _decoded(data: str, endpoint: Endpoint) -> bytes:
    try:
        return base64.b64decode("".join(data.split()) + "==")
    except ValueError:
        raise OutcomeUnknown(f"The source {endpoint.source} gave a file that isn't valid base64.") from None
