from typing import Any

from tools_app.management.base import WHERE_TOOLS_COME_FROM, AppCommand
from tools_app.setup import manifest


class Command(AppCommand):
    help = "Print the set-up as a manifest for `apply`. Secrets are named, without their values."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(manifest.export(), ending="")
        unknown = manifest.unknown_tools()
        if unknown:  # Applying the file elsewhere with --prune would take them from their agents.
            self.stderr.write(f"Left out, as unknown tools: {', '.join(unknown)}.")
            self.stderr.write(f"That is right if they are gone. {WHERE_TOOLS_COME_FROM}")
