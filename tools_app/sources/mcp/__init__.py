"""MCP servers as a kind of source. A request blocks the thread that makes it.

`connection` is the protocol. It goes over `streamable` HTTP, or over a `channel`, which is `stdio` or the older `sse`.
`pool` decides who shares a connection, and `sessions` knows which conversations have state.

The SDK gives us the protocol's constants, its rules for headers, and the `discovery` of a sign-in. Its client isn't
used. That doesn't tell whether a request has left, refuses a whole message for one bad part, and can't keep a large
reply out of memory.
"""

from tools_app.sources.mcp.calling import call
from tools_app.sources.mcp.discovery import sign_in
from tools_app.sources.mcp.listing import tools

__all__ = ["call", "sign_in", "tools"]
