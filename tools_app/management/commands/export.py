from typing import Any

from tools_app.management.base import AppCommand
from tools_app.setup import manifest


class Command(AppCommand):
    help = "Print the set-up as a manifest for `apply`. Secrets are named, without their values."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(manifest.export(), ending="")
