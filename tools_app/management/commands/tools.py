from typing import Any

from django.core.management import BaseCommand
from django.db import DatabaseError

from tools_app import catalog
from tools_app.catalog import imported
from tools_app.definition.tool import ExuluTool
from tools_app.setup.sources import describing


class Command(BaseCommand):
    help = "List the tools in code, and those imported from sources."

    def handle(self, *args: Any, **options: Any) -> None:
        tools: dict[str, ExuluTool] = {}
        try:
            tools.update(imported.everything())
        except DatabaseError:
            self.stderr.write("Imported tools are not listed, because the database is not ready. Run `exulu migrate`.")
        tools.update(catalog.in_code())
        rows = [
            (tool.id, tool.type, tool.category, describing.printable(tool.description.strip().splitlines()[0]))
            for tool in tools.values()
        ]
        if not rows:
            self.stderr.write("No tool is registered. Name your modules in EXULU_TOOL_MODULES.")
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in sorted(rows):
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())
