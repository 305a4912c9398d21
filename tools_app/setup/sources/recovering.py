"""Finds out, with no call, that a failing HTTP API is back. An MCP server is asked for its tools: see `syncing`.

No operation is certain to be harmless, so the API's own address gets a HEAD with no credential. An answer to that
proves little, since many APIs give one while their calls fail. It counts only if the API had been away altogether.
"""

from tools_app.models import SourceState
from tools_app.models.source import CallProblem, SourceKind
from tools_app.runtime import addresses, http
from tools_app.runtime.process import per_process
from tools_app.sources import health

SECONDS = 5

_OUTAGES = (CallProblem.UNAVAILABLE, CallProblem.ERRORS, CallProblem.NO_REPLY, CallProblem.HANGING)

_away = per_process(set[str])  # The failing APIs whose address didn't answer when it was last tried.


def try_failing_apis() -> None:
    states = SourceState.objects.filter(source__kind=SourceKind.OPENAPI, call_problem__in=_OUTAGES)
    failing = list(states.values_list("pk", "source__url", "health", "call_problem"))
    _away().intersection_update(row[0] for row in failing)
    for source_id, url, stored_health, problem in failing:
        if not _answers(url):
            _away().add(source_id)
        elif source_id in _away() or problem == CallProblem.UNAVAILABLE:
            _away().discard(source_id)
            health.of(source_id).observe(stored_health, problem)
            health.of(source_id).mark_working()


def _answers(url: str) -> bool:
    try:
        status = http.fetch("HEAD", url, seconds=SECONDS, max_bytes=0).status
    except (http.Failed, addresses.Refused):
        return False
    return status < 500 or status == 501  # The latter only says that it knows no HEAD.
