from typing import Any

from django.core.management import CommandError, CommandParser

from tools_app.agents import access, offering
from tools_app.definition.errors import CallFailed, Refusal
from tools_app.management.base import AppCommand, user_named


class Command(AppCommand):
    help = "Run a tool here, as a direct execution, and print its result."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("tool")
        parser.add_argument("inputs", nargs="?", metavar="JSON", help="The inputs, as a JSON object.")
        parser.add_argument("--user", metavar="USERNAME", help="Call it as this user, who must have access.")

    def handle(self, *args: Any, agent: str, tool: str, inputs: str | None, user: str | None, **options: Any) -> None:
        try:
            named = access.tool_named(offering.id_behind(tool, agent), agent)
            outcome = named.execute(agent=agent, inputs=inputs, user=user and user_named(user))
        except Refusal as refusal:
            raise CommandError(refusal.true_reason) from None
        except CallFailed as failure:
            raise CommandError("\n".join([failure.message, *getattr(failure, "__notes__", [])])) from None
        if outcome.action:
            raise CommandError(f"Call {outcome.call_id} waits for a person: {outcome.action['url']}", returncode=2)
        self.stdout.write(outcome.result or outcome.model_output)
