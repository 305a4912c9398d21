import json
from typing import Any

from pydantic import BaseModel, Field

from tools_app import ConfigParam, ExuluTool, Item, ToolContext, ToolError, ToolResult
from tools_app.builtin.failures import as_tool_errors
from tools_app.runtime import http

BRAVE_URL = "https://api.search.brave.com/res/v1/web"
SECONDS = 20
MAX_REPLY_BYTES = 2**21


class Search(BaseModel):
    query: str = Field(min_length=1, max_length=400, description="What to look for.")


def search(inputs: Search, ctx: ToolContext) -> ToolResult:
    settings = ctx.config
    engine = settings["engine"]
    headers = {"Accept": "application/json"}
    count = min(max(int(settings["max_results"]), 1), 20)
    params: dict[str, Any]
    if engine == "brave" and settings["api_key"]:
        base = settings["base_url"] or BRAVE_URL
        headers["X-Subscription-Token"] = settings["api_key"].strip()
        params = {"q": inputs.query, "count": count, "text_decorations": False}
    elif engine == "searxng" and settings["base_url"]:
        base = settings["base_url"]
        params = {"q": inputs.query, "format": "json"}
    else:
        raise ToolError(
            "An administrator must set 'engine' to searxng with a 'base_url', or to brave with an 'api_key'."
        )
    url = f"{base.strip().rstrip('/').removesuffix('/search')}/search"
    with as_tool_errors(seconds=SECONDS):
        reply = http.fetch(
            "GET",
            url,
            seconds=SECONDS,
            max_bytes=MAX_REPLY_BYTES,
            is_cancelled=lambda: ctx.cancelled,
            headers=headers,
            params=params,
        )
    if reply.status != 200:
        hint = ""
        if (engine, reply.status) == ("searxng", 403):
            hint = " Its settings.yml must list json under search.formats."
        raise ToolError(f"The search engine answered HTTP {reply.status}.{hint}")
    try:
        found = json.loads(reply.text)
        if not found.get("results"):
            silent = found.get("unresponsive_engines")
            if silent:
                raise ToolError(f"The search gave nothing, and these engines did not answer: {_engines(silent)}.")
        if engine == "brave":
            results = found.get("web", {}).get("results", [])
        else:
            results = found["results"]
        pages = [_page(each) for each in results if each.get("url")][:count]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ToolError("The search engine's reply could not be read.") from None
    return ToolResult(json.dumps(pages, ensure_ascii=False), items=[Item(id=page["url"], **page) for page in pages])


def _engines(unresponsive: list[Any]) -> str:
    """SearXNG lists each engine as a pair of its name and the reason."""
    engines = []
    for each in unresponsive:
        if isinstance(each, list):
            engines.append(": ".join(map(str, each)))
        else:
            engines.append(str(each))
    return ", ".join(engines)[:500]


def _page(result: dict[str, Any]) -> dict[str, str]:
    snippet = result.get("description") or result.get("content") or ""
    return {"url": str(result["url"]), "title": str(result.get("title") or ""), "snippet": str(snippet)}


web_search = ExuluTool(
    id="web_search",
    description="Searches the web, and gives each page's address, title and a snippet.",
    type="web_search",
    category="built-in",
    input_schema=Search,
    config=[
        ConfigParam("engine", "The search engine to ask.", "string", choices=["searxng", "brave"]),
        ConfigParam(
            "base_url", "The address of your SearXNG. Brave needs none.", "string", required_when={"engine": "searxng"}
        ),
        ConfigParam("api_key", "Brave's subscription token.", "variable", required_when={"engine": "brave"}),
        ConfigParam("max_results", "From 1 to 20.", "number", default=5),
    ],
    needs_approval=False,
    execute=search,
)
