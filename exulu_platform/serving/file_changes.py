"""Watches the project's Python files, for `serve --reload`."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import watchfiles

_IS_PYTHON = watchfiles.PythonFilter()


def watch() -> Iterator[list[str]]:
    """Yields the project's Python files that have changed. It yields several times a second, if only an empty list."""
    # We filter afterwards. With a filter, `watch` yields nothing while other files, such as a log, keep changing.
    for changes in watchfiles.watch(
        *_folders(),
        watch_filter=None,
        debounce=400,
        rust_timeout=200,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        yield [path for change, path in changes if _is_code(change, Path(path))]


def _is_code(change: watchfiles.Change, path: Path) -> bool:
    """When a package is renamed, the only event is about its folder."""
    if change == watchfiles.Change.added and path.name.isidentifier() and path.is_dir():
        path = next(path.glob("*.py"), path)
    return _IS_PYTHON(change, str(path)) and not _is_installed(path)


def _folders() -> set[Path]:
    """Returns the current folder, and the folders of the settings and tool modules if they are somewhere else."""
    here = Path.cwd()
    modules = [os.environ["DJANGO_SETTINGS_MODULE"], *os.environ.get("EXULU_TOOL_MODULES", "").split(",")]
    folders = {here}
    for module in modules:
        for folder in _folders_of(module.strip()):
            if not (folder.is_relative_to(here) or _is_installed(folder)):
                folders.add(folder)
    return folders


def _folders_of(module: str) -> list[Path]:
    package = module.partition(".")[0]  # Finding a top-level name imports nothing.
    if not package:
        return []
    spec = find_spec(package)
    if spec and spec.submodule_search_locations:
        return [Path(location) for location in spec.submodule_search_locations]
    if spec and spec.has_location and spec.origin:
        return [Path(spec.origin).parent]
    return []


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts
