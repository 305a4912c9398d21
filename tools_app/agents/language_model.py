"""The language model of an agent, and its instructions."""

import re

from django.utils import timezone

from tools_app.definition.errors import Conflict
from tools_app.definition.model import AgentModel
from tools_app.models import Agent, ApplicationUser
from tools_app.models.encryption import EncryptionKeyError
from tools_app.models.fields import User

NAME_CHARS = 80

_PLACEHOLDER = re.compile(r"\{\{ *(user\.name|today) *\}\}")


def model_of(agent: Agent) -> AgentModel | None:
    """The agent's model with its key, or None if it has none. Raises `Conflict` if the key is unset or unreadable."""
    if not agent.model_name:
        return None
    key = agent.model_key
    try:
        if key is None or key.has_value:
            return AgentModel(
                agent.model_provider, agent.model_name, agent.model_base_url or None, key.value.strip() if key else None
            )
        problem = f"An administrator must give the variable {key.name!r} a value."
    except EncryptionKeyError as error:
        problem = str(error)
    raise Conflict(f"The model of the agent {agent.pk!r} has no key. {problem}", code="not_configured")


def model_named(agent_id: str) -> AgentModel | None:
    agent = Agent.objects.select_related("model_key").filter(pk=agent_id).first()
    return model_of(agent) if agent else None


def instructions_for(agent: Agent, user: User | None) -> str:
    """The agent's instructions with their placeholders filled in. Other text in braces stays as it is."""
    if not _PLACEHOLDER.search(agent.instructions):
        return agent.instructions
    values = {"user.name": _name_of(user), "today": timezone.localdate().strftime("%A, %Y-%m-%d")}
    return _PLACEHOLDER.sub(lambda found: values[found[1]], agent.instructions)


def _name_of(user: User | None) -> str:
    """A user may have chosen their name, so it is kept to one short line, which can't pass for more instructions."""
    if user is None:
        return "the user"
    name = ""
    if hasattr(user, "get_full_name"):
        name = user.get_full_name()
    owner = ApplicationUser.of(user)
    if owner:
        name = name or owner.external_id or "the user"
    return " ".join((name or user.get_username()).split())[:NAME_CHARS]
