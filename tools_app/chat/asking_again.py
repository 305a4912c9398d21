"""Keeps an agent that is asked again, after an edit or regenerating, from making a write a second time.

A model seldom asks in the same words twice, so `cut_calls` doesn't recognise its question. What repeats is the call
that the other agent then makes. A cut question's entry notes in `given` which later question got each of its calls.
"""

from django.db import transaction

from tools_app.calls.order import keyed
from tools_app.chat import cut_calls
from tools_app.definition.errors import Conflict
from tools_app.models import Call, Conversation, Origin, Status


def earlier_call(question: Call, fingerprint: str) -> Call | None:
    """The same call, if it was made for a question that has been cut. Raises `Conflict` if that has yet to end."""
    asked = _outermost(question)
    if asked.origin != Origin.CHAT:
        return None
    its_own = Conversation.objects.filter(user=asked.user_id, agent_id=asked.agent_id, key=asked.conversation)
    with transaction.atomic():
        conversation = its_own.select_for_update().first()
        if conversation is None:
            return None
        cut = cut_calls.CutCalls(conversation.cut_calls, conversation.user_id).entries_by_call_id
        if not cut or str(asked.pk) in cut:
            return None
        if Call.objects.filter(pk__in=cut, tool_id=asked.tool_id, status__in=[Status.QUEUED, Status.RUNNING]).exists():
            raise Conflict("It was not run, since an earlier question is still being answered and may do the same.")

        twins = conversation.calls().light().filter(fingerprint__in=[fingerprint, keyed(fingerprint)])
        for twin in twins.filter(origin=Origin.CHAT).exclude(parent=None).order_by("created_at"):
            entry = cut.get(str(_outermost(twin).pk))
            if entry is None or not cut_calls.counts(entry, twin):
                continue
            if not twin.is_final:
                raise Conflict("It was not made again, since the same call has been made already and has yet to end.")
            given = entry.setdefault("given", {})
            if given.get(str(twin.pk)) in (None, *cut):
                given[str(twin.pk)] = str(asked.pk)
                conversation.save(update_fields=["cut_calls"])
                return twin
    return None


def _outermost(call: Call) -> Call:
    while call.parent_id:
        parent = Call.objects.brief().filter(pk=call.parent_id).first()
        if parent is None:
            break
        call = parent
    return call
