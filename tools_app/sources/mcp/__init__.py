"""MCP servers as a kind of source, through the official client.

`connection` is one open connection, by any of the three transports, and `pool` decides who shares one. `sessions` knows
which conversations have state, and `ending` ends one. `stdio` runs the programs of `EXULU_MCP_SERVERS`.
"""

from tools_app.sources.mcp.calling import call
from tools_app.sources.mcp.discovery import sign_in
from tools_app.sources.mcp.listing import tools

__all__ = ["call", "sign_in", "tools"]
