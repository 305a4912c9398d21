from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from tools_app.management.base import WHERE_TOOLS_COME_FROM, AppCommand
from tools_app.setup import manifest


class Command(AppCommand):
    help = "Apply a YAML manifest of the set-up, all or nothing, and print what changed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="Print what would change, and change nothing.")
        parser.add_argument("--prune", action="store_true", help="Also delete what the file's sections don't list.")

    def handle(self, *args: Any, file: Path, dry_run: bool, prune: bool, **options: Any) -> None:
        notes: list[str] = []
        try:
            with file.open("rb") as source:
                content = source.read(manifest.MAX_BYTES + 1)
            differences = manifest.apply(content, dry_run=dry_run, prune=prune, say=notes.append, folder=file.parent)
        except OSError as error:
            raise CommandError(f"Can't read {file}: {error.strerror}.") from None
        except manifest.ManifestError as error:
            message = f"{file}: {error} Nothing was changed."
            if isinstance(error, manifest.UnknownName) and error.kind == "tool":
                message += f"\n{WHERE_TOOLS_COME_FROM}"
            raise CommandError(message) from None
        for line in [*differences, *(f"Note: {each}" for each in notes)]:
            self.stdout.write(line)
        self.stdout.write(
            "No changes." if not differences else "Dry run: nothing was saved." if dry_run else "Applied."
        )
