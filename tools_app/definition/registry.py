from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from types import MappingProxyType
from typing import Any, overload

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import autodiscover_modules

from tools_app.definition import config
from tools_app.definition.errors import DeclarationError
from tools_app.definition.short_form import tool_from
from tools_app.definition.tool import ExuluTool


class Tools(Mapping[str, ExuluTool]):
    """`exulu.tools`. An id finds an imported tool too. A loop, `len` and `in` see only those in code."""

    def __init__(self, app: "ExuluApp") -> None:
        self._app = app

    def __getitem__(self, tool_id: str) -> ExuluTool:
        tool = self._app.declared.get(tool_id) or self._app.find_stored(tool_id)
        if tool is None:
            raise KeyError(tool_id)
        return tool

    def __contains__(self, tool_id: object) -> bool:
        return tool_id in self._app.declared

    def __iter__(self) -> Iterator[str]:
        return iter(self._app.declared)

    def __len__(self) -> int:
        return len(self._app.declared)


class ExuluApp:
    """The tools that this process's code declares."""

    def __init__(self) -> None:
        self._tools: dict[str, ExuluTool] = {}
        # The app sets it once all tools are declared, so that no module asks the database while it is imported.
        self.find_stored: Callable[[str], ExuluTool | None] = lambda tool_id: None

    @property
    def config(self) -> config.ExuluConfig:
        return config.current()

    @property
    def tools(self) -> Mapping[str, ExuluTool]:
        """The tools by id. Looking up one that isn't in code asks the database."""
        return Tools(self)

    @property
    def declared(self) -> Mapping[str, ExuluTool]:
        """Every registered tool, by id."""
        return MappingProxyType(self._tools)

    def register(self, tool: ExuluTool) -> ExuluTool:
        if not isinstance(tool, ExuluTool):
            raise DeclarationError(tool, "register takes an ExuluTool. For a function, use @exulu.tool.")
        self._check_provider(tool)
        if self._tools.setdefault(tool.id, tool) is not tool:
            raise DeclarationError(tool.id, "another tool has this id already. Give one of them another id.")
        return tool

    def unregister(self, tool_id: str) -> None:
        """Forget a tool, as a test does with its own. Its settings stay stored."""
        del self._tools[tool_id]

    @overload
    def tool(self, function: Callable[..., Any], /, **options: Any) -> ExuluTool: ...
    @overload
    def tool(self, function: str | None = None, /, **options: Any) -> Callable[[Callable[..., Any]], ExuluTool]: ...
    def tool(self, function: Callable[..., Any] | str | None = None, /, **options: Any) -> Any:
        """Declare and register a function as a tool. The options are those of `ExuluTool`.

        `@exulu.tool("refund")` is short for `@exulu.tool(id="refund")`.
        """
        if isinstance(function, str):
            if options.setdefault("id", function) != function:
                raise DeclarationError(function, f"it also has the id {options['id']!r}. Give only one.")
            function = None

        def declare(function: Callable[..., Any]) -> ExuluTool:
            return self.register(tool_from(function, **options))

        if function is None:
            return declare
        return declare(function)

    def discover(self) -> None:
        """Import `agent_tools` from each installed app, and each module in `EXULU_TOOL_MODULES`."""
        autodiscover_modules("agent_tools")
        for module in self.config.tool_modules:
            try:
                import_module(module)
            except ModuleNotFoundError as error:
                raise ImproperlyConfigured(f"EXULU_TOOL_MODULES names {module!r}, but: {error}.") from error

    def _check_provider(self, tool: ExuluTool) -> None:
        mine = tool.credential
        if mine is None:
            return
        for other in self._tools.values():
            theirs = other.credential
            if not theirs or theirs.provider != mine.provider:
                continue
            options = mine.differs_from(theirs)
            if options:
                problem = f"it shares the provider {mine.provider!r} with {other.id!r}, but not its {options[0]}."
                raise DeclarationError(tool.id, f"{problem} Make them agree, or give the provider another name.")


exulu = ExuluApp()
