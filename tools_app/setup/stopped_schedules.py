"""Pauses a schedule whose user, agent or source is deleted. A later one of the same name must not inherit it."""

from typing import Any

from django.conf import settings
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from tools_app.catalog import ask_agent
from tools_app.models import Agent, Schedule, ScheduleState, Source
from tools_app.models.changes import Kind
from tools_app.models.fields import User
from tools_app.setup import writer
from tools_app.setup.history import sentences
from tools_app.setup.sources import succession


@receiver(pre_delete, sender=settings.AUTH_USER_MODEL)
def _with_their_user(instance: User, **kwargs: Any) -> None:
    _stop(Schedule.objects.filter(user=instance), Kind.USER_DELETED, user=None, ciphertext="")


@receiver(pre_delete, sender=Agent)
def _with_their_agent(instance: Agent, **kwargs: Any) -> None:
    asking_it = Schedule.objects.filter(tool_id=ask_agent.tool_id_of(instance.pk))
    _stop(Schedule.objects.filter(agent_id=instance.pk) | asking_it, Kind.AGENT_DELETED)


@receiver(pre_delete, sender=Source)
def _with_their_source(instance: Source, **kwargs: Any) -> None:
    # The secrets were meant for that source, and the next one with its name may be anybody's.
    _stop(Schedule.objects.filter(tool_id__in=succession.tool_ids(instance.pk)), Kind.SOURCE_DELETED, ciphertext="")


def _stop(schedules: Any, why: Kind, **fields: Any) -> None:
    with writer.consequence(why) as change:
        for schedule in change.locked(schedules):
            if not schedule.paused:
                ScheduleState.objects.filter(pk=schedule.pk).update(stopped_because=f"{sentences.REASONS[why]}.")
            schedule.paused = True
            for name, value in fields.items():
                setattr(schedule, name, value)
            change.save(schedule)
