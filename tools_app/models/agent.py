import enum
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Exists, OuterRef
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from oauth2_provider.settings import oauth2_settings
from simple_history.models import HistoricalRecords

from tools_app.definition.model import PROVIDERS
from tools_app.models import changes
from tools_app.models.application import ApplicationUser
from tools_app.models.fields import User
from tools_app.models.toolset import Toolset

MODEL_FIELDS = ("model_provider", "model_name", "model_base_url", "model_key")


class CallerKind(enum.Enum):
    """The kinds of caller that are let in by different rules."""

    NOBODY = enum.auto()
    UNRESTRICTED = enum.auto()  # A superuser, or the developer's own code with no user.
    PERSON = enum.auto()
    SERVICE = enum.auto()
    DELEGATED = enum.auto()

    @classmethod
    def of(cls, user: User | None) -> tuple["CallerKind", dict[str, Any]]:
        """The user's kind, and the primary keys of the user and of their application."""
        keys: dict[str, Any] = {"user": None, "application": None}
        if user is None:
            return cls.UNRESTRICTED, keys
        if not user.is_active:
            return cls.NOBODY, keys
        keys["user"] = user.pk
        owner = ApplicationUser.of(user)
        if owner is None:
            if user.is_superuser:
                return cls.UNRESTRICTED, keys
            return cls.PERSON, keys
        keys["application"] = owner.application_id
        if owner.application_id is None:
            return cls.NOBODY, keys
        if owner.external_id:
            return cls.DELEGATED, keys
        return cls.SERVICE, keys


class AgentQuerySet(models.QuerySet["Agent"]):
    def usable_by(self, user: User | None) -> "AgentQuerySet":
        kind, keys = CallerKind.of(user)
        return self.open_to(kind, **keys)

    def open_to(self, kind: CallerKind, *, user: Any, application: Any) -> "AgentQuerySet":
        if kind is CallerKind.NOBODY:
            return self.none()
        if kind is CallerKind.UNRESTRICTED:
            return self.all()
        this_agent = Agent.objects.filter(pk=OuterRef("pk"))
        in_group = Exists(this_agent.filter(groups__user=user))
        if kind is CallerKind.PERSON:
            return self.filter(models.Q(open_to_all=True) | in_group)
        listed = Exists(this_agent.filter(applications=application))
        if kind is CallerKind.DELEGATED:
            return self.filter(listed)
        return self.filter(listed | in_group)


class Agent(models.Model):
    id = models.SlugField(
        primary_key=True, max_length=64, help_text="The agent's name in addresses and code. It can't be changed later."
    )
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    open_to_all = models.BooleanField(default=False, help_text="Every person who can sign in here may use it.")
    groups = models.ManyToManyField(
        Group, blank=True, related_name="exulu_agents", help_text="Their members may use it. Superusers always may."
    )
    applications = models.ManyToManyField(
        oauth2_settings.APPLICATION_MODEL,
        blank=True,
        related_name="exulu_agents",
        limit_choices_to={"registration_source": "manual"},  # A client that registers itself may take any name.
        help_text="They may use it, as themselves and for their own users.",
    )
    toolsets = models.ManyToManyField(
        Toolset, blank=True, related_name="agents", help_text="It gets their tools, and follows their changes."
    )
    tool_search = models.BooleanField(
        "search for tools",
        default=False,
        db_default=False,
        help_text="Over MCP and in chat, a model searches for the tools that it needs, and isn't given the whole list.",
    )

    instructions = models.TextField(
        blank=True,
        help_text="What the model is told before each conversation. It may hold {{user.name}} and {{today}}.",
    )
    step_limit = models.PositiveSmallIntegerField(
        default=10,
        validators=[MinValueValidator(1), MaxValueValidator(100)],
        help_text="How many times the model may speak or call tools, for one message.",
    )
    model_provider = models.CharField(
        "provider",
        max_length=20,
        blank=True,
        choices=[(name, name) for name in PROVIDERS],
        help_text="openai-compatible covers Ollama, vLLM and llama.cpp.",
    )
    model_name = models.CharField("model", max_length=200, blank=True)
    model_base_url = models.CharField(
        "base URL",
        max_length=500,
        blank=True,
        validators=[RegexValidator(r"\Ahttps?://[^\s/@?#]+(/[^\s?#]*)?\Z", "Enter a URL with no password or query.")],
        help_text="Such as http://127.0.0.1:11434/v1. Only openai-compatible needs it.",
    )
    model_key = models.ForeignKey(
        "Variable", models.PROTECT, null=True, blank=True, related_name="keyed_agents", verbose_name="key"
    )

    objects = AgentQuerySet.as_manager()
    history = HistoricalRecords(bases=[changes.Record], m2m_fields=[groups, applications, toolsets])

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.name

    @property
    def full_name(self) -> str:
        """The name with the id, since two agents can have the same name."""
        return f"{self.name} ({self.pk})"

    @property
    def short_name(self) -> str:
        """A long name without its middle. Names that begin alike mostly differ at the end."""
        if len(self.name) <= 40:
            return self.name
        return f"{self.name[:20]}…{self.name[-19:]}"

    def clean(self) -> None:
        if self.model_name and not self.model_provider:
            raise ValidationError({"model_provider": "A model needs a provider."})
        if self.model_provider and not self.model_name:
            raise ValidationError({"model_name": "A provider needs the name of a model."})
        if self.model_provider == "openai-compatible" and not self.model_base_url:
            raise ValidationError({"model_base_url": "The provider openai-compatible needs a base URL."})
        try:
            urlsplit(self.model_base_url).port  # noqa: B018 - parses the host and the port
        except ValueError:
            problem = "The host or port is mistyped. A port is a number up to 65535, as in http://127.0.0.1:11434/v1."
            raise ValidationError({"model_base_url": problem}) from None


def unlink(rows: Iterable[Any], relation: str, gone: models.Model) -> None:
    """Remove `gone` from each row's relation. Django's cascade would do so without a trace in the rows' history."""
    values: dict[str, Any] = {"model": str(gone._meta.verbose_name), "name": str(gone)[:60]}
    with changes.making(changes.current_user(), changes.Kind.LISTED_ROW_DELETED, **values):
        for row in rows:
            getattr(row, relation).remove(gone)


@receiver(pre_delete, sender=Group)
def _unlink_group(instance: Any, **kwargs: Any) -> None:
    unlink(instance.exulu_agents.all(), "groups", instance)


@receiver(pre_delete, sender=oauth2_settings.APPLICATION_MODEL)
def _unlink_application(instance: Any, **kwargs: Any) -> None:
    unlink(instance.exulu_agents.all(), "applications", instance)


@receiver(pre_delete, sender=Toolset)
def _unlink_toolset(instance: Any, **kwargs: Any) -> None:
    unlink(instance.agents.all(), "toolsets", instance)


@receiver(pre_delete, sender=Agent)
def _unlink_agent(instance: Any, **kwargs: Any) -> None:
    unlink(instance.skills.all(), "agents", instance)


class Skill(models.Model):
    """Instructions for one kind of task, which a model reads through `use_skill` when it needs them."""

    name = models.SlugField(max_length=64, unique=True, help_text="What the model asks for, such as handle-returns.")
    description = models.CharField(max_length=500, help_text="When to use it. The model chooses by this.")
    instructions = models.TextField()
    agents = models.ManyToManyField(Agent, blank=True, related_name="skills", help_text="They need the tool Use skill.")

    history = HistoricalRecords(bases=[changes.Record], m2m_fields=[agents])

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name


def _name_links(relation: Any) -> None:
    """The admin's delete pages list these rows, which would otherwise read "Agent_groups object (3)"."""

    def name(link: Any) -> str:
        ends = (relation.field.m2m_field_name(), relation.field.m2m_reverse_field_name())
        return " and ".join(f"“{getattr(link, end)}”" for end in ends)

    relation.through.__str__ = name


for _relation in (Agent.groups, Agent.applications, Agent.toolsets, Skill.agents):
    _name_links(_relation)
