"""Importing real OpenAPI documents, from the folder that BENCHMARK_DOCUMENTS names, beside FastMCP's importer."""

import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks import ceiling, stage
from benchmarks.figures import Figure, expect
from tests.support.environment import clean_environment

SUFFIXES = (".json", ".yaml", ".yml")
THEIR_SECONDS = 40

# It reads the document, makes the schemas that models see, and stores and accepts the tools.
IMPORT = """
import json, resource, time
from pathlib import Path
from tools_app.setup import manifest
from tools_app.sources.openapi import document
from tools_app.models import SourceState, SourceTool

name, started = {name!r}, time.monotonic()
source = {{"document": {file!r}, "url": "http://127.0.0.1:1"}}
manifest.apply(json.dumps({{"sources": {{name: source}}}}), folder=Path())
seconds, megabytes = time.monotonic() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
paths = document.Document(Path({file!r}).read_bytes()).data["paths"].values()
operations = sum(key in document.METHODS for item in paths for key in item)
usable, left_out = SourceTool.objects.filter(source=name).count(), len(SourceState.objects.get(pk=name).left_out)
print(json.dumps([seconds, megabytes, operations, usable, left_out]))
"""


def files() -> list[Path]:
    if not (folder := os.environ.get("BENCHMARK_DOCUMENTS")):
        sys.stdout.write("Skipped: set BENCHMARK_DOCUMENTS to a folder of OpenAPI documents.\n")
    return sorted(each.resolve() for each in Path(folder).iterdir() if each.suffix in SUFFIXES) if folder else []


async def measure() -> AsyncIterator[Figure]:
    for number, file in enumerate(files()):
        with stage.production() as ours:
            said = ours.deployment.python(IMPORT.format(name=f"s{number}", file=str(file)))
        seconds, megabytes, operations, usable, left_out = json.loads(said)
        expect(usable + left_out, operations)
        yield Figure(f"{file.name}: import", seconds, "s", at_most=10)
        yield Figure(f"{file.name}: the process's peak memory", megabytes, "MB", at_most=500)
        yield Figure(f"{file.name}: usable, of {operations} operations", 100 * usable / operations, "%", at_least=95)
        their_seconds, their_tools = _by_fastmcp(file)
        yield Figure(f"{file.name}: usable with FastMCP", 100 * their_tools / operations, "%")
        if their_tools:
            yield Figure(f"{file.name}: FastMCP's import and list", their_seconds, "s")
            yield Figure(f"{file.name}: ratio", seconds / their_seconds, at_most=0.5 if file.stem == "github" else None)


def _by_fastmcp(file: Path) -> tuple[float, int]:
    """Its seconds and its number of tools. A document that it refuses, or takes too long over, has none."""
    command = [ceiling.python(), ceiling.PEERS / "fastmcp_import.py", file]
    try:
        done = subprocess.run(command, capture_output=True, timeout=THEIR_SECONDS, check=True, env=clean_environment())
    except subprocess.SubprocessError:
        return 0, 0
    seconds, tools = json.loads(done.stdout)
    return seconds, tools
