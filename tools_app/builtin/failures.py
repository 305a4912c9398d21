"""What a model is told when a built-in tool's request gets no reply."""

import contextlib
from collections.abc import Iterator

from tools_app import ToolError
from tools_app.runtime import addresses, http


@contextlib.contextmanager
def as_tool_errors(*, seconds: float) -> Iterator[None]:
    try:
        yield
    except addresses.Refused as error:
        raise ToolError(str(error)) from None
    except http.Failed as error:
        if not error.has_left:
            raise ToolError(f"The service could not be reached: {error}. Nothing was sent.") from None
        if isinstance(error, http.TimedOut):
            raise ToolError(f"The service did not answer within {seconds:g} s. It may have got the request.") from None
        raise ToolError(f"The request failed: {error}. The service may have got it.") from None
