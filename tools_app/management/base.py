"""What the app's commands share."""

from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from tools_app.models import changes
from tools_app.models.fields import User

WHERE_TOOLS_COME_FROM = (
    "A Python tool must be in an installed app's agent_tools.py, or in a module that EXULU_TOOL_MODULES names. "
    "The demo's tools need `exulu ... --demo`."
)


class AppCommand(BaseCommand):
    """A command that needs the app's tables, and says so if they are missing."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            with changes.through(changes.Door.COMMAND):
                return super().execute(*args, **options)
        except DatabaseError as error:
            if _needs_migrating():
                name = connection.settings_dict["NAME"]
                raise CommandError(f"The database {name} isn't up to date. Run the command `migrate` first.") from error
            raise


def _needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def user_named(username: str) -> User:
    model = get_user_model()
    user = model._default_manager.filter(**{model.USERNAME_FIELD: username}).first()
    if user is None or not user.is_active:
        raise CommandError(f"There is no active user {username!r}. Add one in the admin, or with createsuperuser.")
    return user
