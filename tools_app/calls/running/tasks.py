"""The Celery task that runs a job."""

import time
from typing import Any

from celery import shared_task

from tools_app.calls.running import dispatch, pool
from tools_app.runtime import shutdown


@shared_task(name=dispatch.TASK, bind=True, ignore_result=True)
def run_call(task: Any, call_id: str) -> None:
    """Run the call if it is still queued. The row decides, so a message that is late or repeated does nothing."""
    while (slot := pool.reserve()) is None:
        if shutdown.has_begun():
            return dispatch.remind_sweeper(call_id)
        time.sleep(0.1)
    if task.request.is_eager:
        try:
            return dispatch.resume(call_id, slot)
        finally:
            slot.give_back()
    # The tool runs on a thread of ours, so that it doesn't keep Celery's if it blocks past its timeout.
    slot.run(lambda: dispatch.resume(call_id, slot))
    slot.vacated.wait()
    return None
