"""The sources that need an administrator, for the front page."""

from collections import defaultdict

from django.db.models import Q

from tools_app.models import ProposedTool, SourceState
from tools_app.models.source import Health
from tools_app.setup.history import sentences
from tools_app.setup.sources import accepting


def needed() -> list[tuple[SourceState, str]]:
    """Each one's state, and what waits there, such as "3 new, 1 gone". Those that fail come first."""
    proposals = ProposedTool.objects.filter(is_declined=False)
    is_stuck = (
        Q(health__in=(Health.FAILING, Health.NEEDS_SIGN_IN)) | Q(problem__gt="") | Q(proposed_sign_in__isnull=False)
    )
    states = list(SourceState.objects.filter(is_stuck | Q(pk__in=proposals.values("source"))).defer("left_out"))
    waiting = defaultdict(list)
    for source_id, difference in proposals.values_list("source", "difference") if states else ():
        waiting[source_id].append(difference)
    in_order = sorted(states, key=lambda state: (state.health != Health.FAILING, state.pk))
    return [(state, sentences.counted(accepting.counts(waiting[state.pk]))) for state in in_order]
