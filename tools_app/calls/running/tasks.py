"""The Celery task that runs a job."""

import time
from typing import Any

from celery import shared_task

from tools_app.calls.running import dispatch, pool, shares, turns
from tools_app.runtime import database, shutdown


@shared_task(name=dispatch.TASK, bind=True, ignore_result=True)
def run_call(task: Any, call_id: str) -> None:
    """Run the call whose turn it is. The row decides, so a message that is late or repeated does nothing."""
    while (slot := pool.reserve()) is None:
        if shutdown.has_begun():
            return dispatch.remind_sweeper(call_id)
        time.sleep(0.1)
    if task.request.is_eager:
        try:
            return dispatch.resume(call_id, slot, when_held_up=lambda call: None)
        finally:
            slot.give_back()
    queue = turns.queue_named((task.request.headers or {}).get(dispatch.QUEUE_HEADER, ""))
    has_taken_one = False

    def work() -> None:
        nonlocal has_taken_one
        next_id = database.persistently(lambda: queue.next_call(call_id), seconds=10)
        if next_id:
            has_taken_one = True
            dispatch.resume(next_id, slot)

    # The tool runs on a thread of ours, so that it doesn't keep Celery's if it blocks past its timeout.
    slot.run(work)
    slot.frees_the_worker.wait()
    if has_taken_one and queue.is_behind:
        dispatch.send(call_id, queue.name)
    return None


def catch_up() -> None:
    """Send a message for each idle thread while tickets wait. Their own may have come while they were held up."""
    idle = (shares.worker_threads or 1) - pool.keeping_the_worker()
    for queue in turns.queues():
        for call_id in queue.waiting(max(0, idle)):
            queue.is_behind = True
            dispatch.send(call_id, queue.name)
