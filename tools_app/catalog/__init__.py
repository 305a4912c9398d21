"""Every tool there is. Only this package knows where a tool comes from.

    catalog.find("price_lookup")        # the tool, or None
    catalog.find_many(ids)              # those that exist, by id
    catalog.select("price")[:50]        # a page of those that match; also len(), .ids, .where(), .tags()
    catalog.rank("price", ids, ...)     # those among the ids that match, best first

A tool is declared in code, is `imported` from a source, or is made from an agent so that other agents can ask it
(`ask_agent`). Where two have the same id, the one in code is used. Finding a tool in code makes no query.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping

from django.core.exceptions import SynchronousOnlyOperation

from tools_app.catalog import ask_agent, imported, matching, summaries
from tools_app.catalog.ask_agent import agent_asked_by, asks_itself, tool_id_of
from tools_app.catalog.ranking import index
from tools_app.catalog.selection import Selection
from tools_app.catalog.summaries import Summary
from tools_app.definition.oauth import OAuthConfig
from tools_app.definition.registry import exulu
from tools_app.definition.tool import Credential, ExuluTool
from tools_app.runtime import bridge, threads

__all__ = [
    "Selection",
    "Summary",
    "agent_asked_by",
    "asks_itself",
    "can_be_given",
    "categories",
    "credential_named",
    "find",
    "find_from_any_code",
    "find_many",
    "for_agent",
    "in_code",
    "may_be_in_other_code",
    "queues",
    "rank",
    "search",
    "select",
    "tool_id_of",
    "with_oauth",
]

_ID = re.compile(r"[A-Za-z0-9_]{1,64}")


def find(tool_id: str) -> ExuluTool | None:
    return exulu.declared.get(tool_id) or find_many([tool_id]).get(tool_id)


def find_from_any_code(tool_id: str) -> ExuluTool | None:
    """`find` for a developer's code, which may be async, and so unable to ask the database itself."""
    try:
        return bridge.off_the_loop(lambda: find(tool_id))
    except SynchronousOnlyOperation:  # The event loop is the developer's own.
        return threads.start(lambda: find(tool_id)).result()


def find_many(tool_ids: Iterable[str]) -> dict[str, ExuluTool]:
    """The tools with these ids, in a few queries at most. An id that no tool has is left out."""
    wanted, declared = set(tool_ids), exulu.declared
    found = {tool_id: declared[tool_id] for tool_id in wanted if tool_id in declared}
    found |= ask_agent.find_many(wanted - found.keys())
    rest = [each for each in wanted - found.keys() if _ID.fullmatch(each)]
    if rest:
        return found | imported.find_many(rest)
    return found


def rank(query: str, words: Mapping[str, tuple[str, str]], *, agent_id: str) -> Iterator[Summary]:
    """Those of an agent's tools that match the query, best first. The query is plain words, and has no syntax.

    `words` has the id of each tool to look at, with the agent's alias and description for it, which may be empty. A
    summary has the alias as its id.
    """
    parts: list[tuple[index.Index, set[str]]] = []
    left, reworded = set(words), list[Summary]()
    with_own_words = {tool_id for tool_id, own_words in words.items() if any(own_words)}
    for key, tools in {"": _not_imported(), **summaries.of_sources()}.items():
        if any(each.id in left for each in tools):
            indexed = index.of(key, tools)
            own = left.intersection(indexed.entries)
            left -= own
            parts.append((indexed, own - with_own_words))
            for tool_id in sorted(own & with_own_words):
                summary = indexed.entries[tool_id].summary
                alias, description = words[tool_id]
                reworded.append(summary._replace(id=alias or tool_id, description=description or summary.description))
    if reworded:
        parts.append((index.of(("agent", agent_id), tuple(reworded)), {each.id for each in reworded}))
    return index.ranked(query, parts)


def select(words: str = "", *, category: str = "", tag: str = "", method: str = "", for_agent: str = "") -> Selection:
    """The tools that match the words, best first. With no words, they are sorted by category and name.

    A source is its tools' category. `for_agent` leaves out the tool that asks that agent.
    """
    itself = for_agent and tool_id_of(for_agent)

    def fits(tool: Summary) -> bool:
        if category not in ("", tool.category) or (tag and tag not in tool.tags):
            return False
        return method.upper() in ("", tool.method) and not (tool.id == itself and tool.type == "agent")

    groups: dict[Hashable, summaries.Summaries] = {"": _not_imported()}
    groups.update(summaries.of_sources().items())
    by_id = {each.id: each for tools in reversed(groups.values()) for each in tools}
    found = sorted(filter(fits, by_id.values()), key=lambda it: (place_of(it.category), it.name.casefold(), it.id))
    if words.strip():
        found = matching.best_first(words, found, groups)
    return Selection(found, find_many)


def search(words: str = "", *, category: str = "") -> list[ExuluTool]:
    """The tools whose id, name, category or description hold all the words, sorted by category and name."""
    wanted = words.casefold().split()

    def matches(tool: ExuluTool) -> bool:
        text = f"{tool.id} {tool.name} {tool.category} {tool.description}".casefold()
        return category in {"", tool.category} and all(word in text for word in wanted)

    tools = filter(matches, _everything().values())
    return sorted(tools, key=lambda tool: (place_of(tool.category), tool.name.casefold(), tool.id))


def categories() -> list[str]:
    return list(select().categories())


def place_of(category: str) -> tuple[bool, str, str]:
    """The key by which every page sorts categories. The project's own come first."""
    return category in {"agents", "built-in"}, category.casefold(), category


def for_agent(agent_id: str) -> dict[str, ExuluTool]:
    """The tools that an administrator can give to this agent, by id."""
    return {tool_id: tool for tool_id, tool in _everything().items() if not asks_itself(tool, agent_id)}


def can_be_given(tool_id: str, agent_id: str) -> bool:
    """Whether the tool is among those `for_agent`."""
    tool = find(tool_id)
    return tool is not None and not asks_itself(tool, agent_id)


def queues() -> set[str]:
    """The Celery queues that tools name for their jobs."""
    return {tool.queue for tool in exulu.declared.values() if tool.queue}


def with_oauth() -> list[tuple[ExuluTool, OAuthConfig]]:
    """The tools in code that act with their user's account elsewhere, each with its provider's configuration."""
    return [(tool, tool.oauth) for tool in exulu.declared.values() if tool.oauth]


def credential_named(provider: str) -> Credential | None:
    """What the tools or the source with this provider need of a user."""
    for tool in exulu.declared.values():
        if tool.credential and tool.credential.provider == provider:
            return tool.credential
    source = imported.source_of_provider(provider)
    setup = source and imported.setup_for(source)
    if setup:
        return setup.oauth or setup.user_key
    return None


def in_code() -> Mapping[str, ExuluTool]:
    """The tools that this process's code declares. It is for work that can't use the database, such as a check."""
    return exulu.declared


def may_be_in_other_code(tool_id: str) -> bool:
    """Whether a tool that this process can't find may be declared by another process, as during a deployment."""
    return not (ask_agent.could_ask_an_agent(tool_id) or imported.was_imported(tool_id))


def _not_imported() -> summaries.Summaries:
    return summaries.of_tools({**ask_agent.everything(), **exulu.declared}.values())


def _everything() -> dict[str, ExuluTool]:
    return {**imported.everything(), **ask_agent.everything(), **exulu.declared}
