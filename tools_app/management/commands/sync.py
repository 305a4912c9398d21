from typing import Any

from django.core.management import CommandError, CommandParser

from tools_app.definition.errors import Conflict
from tools_app.management.base import AppCommand, user_named
from tools_app.models import Source
from tools_app.setup.sources import accepting, describing, documents, syncing


class Command(AppCommand):
    help = "Ask a source what tools it has, and print how they differ from those that models see."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("source")
        parser.add_argument("--accept", action="store_true", help="Accept the difference, so that models see it.")
        parser.add_argument("--user", help="If each user has their own credential for the source: whose to use.")

    def handle(self, *args: Any, source: str, accept: bool, user: str | None, **options: Any) -> None:
        row = Source.objects.filter(pk=source).first()
        if not row:
            known = ", ".join(Source.objects.values_list("pk", flat=True)) or "none"
            raise CommandError(f"There is no source {source!r}. Known here: {known}.")
        person = user_named(user) if user else None
        path = documents.path_of(row)
        if path:
            documents.store(row, documents.read(path), path)
        state = syncing.sync(source, user=person)
        for line in describing.sign_in(state):
            self.stdout.write(line)
        if accept and state.proposed_sign_in:
            accepting.accept_sign_in(row, accepting.sign_in_key(state))
            self.stdout.write("Accepted where to sign in.")
            state = syncing.sync(source, user=person)
        if state.problem:
            raise CommandError(f"{describing.printable(state.problem)} Its tools stay as they were.")
        waiting = list(row.proposals.filter(is_declined=False))
        for line in [*describing.proposals(row, waiting), *describing.left_out(state)]:
            self.stdout.write(line)
        if accept and waiting:
            _accept(row, [each.pk for each in waiting])
        verdict = "Models see none of this until you accept it: add --accept, or use the admin."
        if accept:
            verdict = "Accepted."
        self.stdout.write(verdict if waiting or state.proposed_sign_in else "No changes.")


def _accept(source: Source, keys: list[int]) -> None:
    try:
        accepting.accept(source, keys)
    except Conflict as refusal:
        # If nothing waits any more, another run has accepted the same.
        still_there = Source.objects.filter(pk=source.pk).exists()
        if not still_there or source.proposals.filter(is_declined=False).exists():
            raise CommandError(refusal.detail) from None
