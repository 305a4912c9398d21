"""Who may save a schedule, and what a schedule must be like. The writer asks here."""

from django.contrib.auth import get_user_model

from tools_app import catalog
from tools_app.calls.scheduling import inputs, times
from tools_app.definition.errors import Forbidden, NotFound, Refusal
from tools_app.models import Agent, AgentTool, Schedule
from tools_app.models.fields import User
from tools_app.setup.edits import Edit

ONLY_YOUR_OWN = "Only a superuser may make, change or run a schedule in another person's name."


def is_open_to(user: User, schedule: Schedule) -> bool:
    """A schedule whose user was deleted is nobody's, and has lost its secrets."""
    return bool(user.is_superuser) or schedule.user_id in (user.pk, None)


def require_control(user: User, *schedules: Schedule | None) -> None:
    if not all(is_open_to(user, each) for each in schedules if each):
        raise Forbidden(ONLY_YOUR_OWN)


def user_named(name: str, by: User | None) -> User:
    """Raises `Refusal`. Whoever may not name others doesn't learn which of them exist."""
    if by is not None and not by.is_superuser and name != by.get_username():
        raise Forbidden(ONLY_YOUR_OWN)
    model = get_user_model()
    user = model._default_manager.filter(**{model.USERNAME_FIELD: name}).first()
    if user is None:
        raise NotFound(f"There is no user {name[:150]!r}.")
    return user


def row_of(schedule: Schedule) -> AgentTool:
    key = {"agent_id": schedule.agent_id, "tool_id": schedule.tool_id}
    return AgentTool.objects.filter(**key).first() or AgentTool(**key)


def problems(edit: Edit) -> dict[str, str]:
    """One that is broken can always be paused. To be resumed, it is judged as a new one is."""
    schedule = edit.new
    found = {}
    if edit.old is None or edit.changes("cron", "time_zone"):
        found = times.problems(schedule.cron, schedule.time_zone)
    if schedule.user is None and not schedule.paused:
        return found | {"user": "Say in whose name it runs."}
    if schedule.user is None and schedule.ciphertext:  # Anybody could take it over, and use the secret.
        return found | {"user": "Say in whose name it runs, since it holds a secret."}
    is_resumed = edit.changes("paused") and not schedule.paused
    has_new_user = edit.changes("user") and schedule.user is not None
    has_new_secret = edit.changes("ciphertext") and schedule.ciphertext
    asks_anew = edit.old is None or edit.changes("agent_id", "tool_id", "inputs")
    if asks_anew or is_resumed or has_new_user or has_new_secret:
        found |= _of_its_call(schedule)
    return found


def _of_its_call(schedule: Schedule) -> dict[str, str]:
    tool = catalog.find(schedule.tool_id)
    if not Agent.objects.filter(pk=schedule.agent_id).exists():
        return {"agent_id": f"There is no agent {schedule.agent_id[:64]!r}."}
    if tool is None:
        return {"tool_id": f"There is no tool {schedule.tool_id[:64]!r}."}
    if schedule.user is None:
        return {}  # An input may be the user's own, so they are judged once there is one.
    if not (schedule.user.is_active or schedule.paused):
        return {"user": "This user is deactivated."}
    try:
        errors = inputs.errors(schedule, tool, row_of(schedule))
    except Refusal as refusal:
        return {"user": refusal.true_reason}
    if errors:
        return {"inputs": inputs.in_words(errors)}
    return {}
