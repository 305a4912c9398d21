"""One claimed attempt at a call: the tool's function, its progress, and its end."""

import contextlib
import contextvars
import dataclasses
import logging
import threading
import time
import traceback
from collections.abc import Callable, Generator
from typing import Any

from django.db import connection

from tools_app.agents.shaping import redacting
from tools_app.calls import files, states, timeline, timing
from tools_app.calls.checking import stand_ins
from tools_app.calls.gate import Plan
from tools_app.calls.running import endings, invocation, progress, shaped, shares, short_fields, values, watchdog
from tools_app.calls.running.endings import Ending
from tools_app.calls.running.invocation import Stepping
from tools_app.calls.timeline import Fact, Kind
from tools_app.calls.watching import wakeups
from tools_app.credentials.refresh import NeedsConsent
from tools_app.definition import errors, plain_json
from tools_app.definition.errors import Conflict, ToolError
from tools_app.definition.file import File
from tools_app.definition.results import SourceReply
from tools_app.definition.tool import ExuluTool
from tools_app.files import storage
from tools_app.files.storage import StorageFailed
from tools_app.models import Call, Status
from tools_app.models.call import FINAL, WAITING
from tools_app.runtime import callbacks, database, log_ids, masking, shutdown, tracing
from tools_app.runtime.threads import in_background
from tools_app.sources import health

logger = logging.getLogger(__name__)

MAX_MESSAGE_CHARS = 10_000
MAX_TRACEBACK_CHARS = 100_000

# This is the run whose tool is executing. It is how we know that a call is made by a tool.
current: contextvars.ContextVar["Run | None"] = contextvars.ContextVar("exulu_run", default=None)


_OURS = (endings.Paused, errors.StepFailed, NeedsConsent, invocation.NoToken, ToolError)


class Run:
    """One attempt at a call that has just been claimed. Whoever makes it must call `execute` or `perform`, once."""

    def __init__(self, call: Call, plan: Plan, parent: "Run | None" = None) -> None:
        self.call = call
        self.attempt = call.attempt
        self.deadline = time.monotonic() + plan.tool.timeout
        self.on_end: Callable[[], None] = lambda: None
        self.step_aside: Callable[[], None] = lambda: None  # It lets a worker take another job beside this one.
        self.place: shares.Place | None = None  # At its source, if its tool is imported.
        self.may_be_sent_again = False
        self.has_waiting_child = False  # A call that it made, other than a step, had to wait.
        self.received: set[str] = set()  # The stand-ins for secrets that its nested calls have given it.
        self.source_reply: SourceReply | None = None
        self.on_unshaped: Callable[[values.Value], None] = lambda value: None  # The Try page shows it, and keeps none.
        self._shaping = plan.shaping
        self._has_masked = False
        self._plan = plan
        self._parent = parent or current.get()
        self.mask: masking.Mask = plan.mask | self._parent.mask if self._parent else plan.mask
        self._claimed_version = call.version
        self._last = values.Value()
        self._files = files.Given(call, self.received)
        self._during = contextlib.ExitStack()
        about = {"gen_ai.tool.name": call.tool_id, "gen_ai.agent.id": call.agent_id, "exulu.call.id": str(call.pk)}
        self._span = tracing.Span(f"execute_tool {call.tool_id}", "INTERNAL", call.traceparent, about)
        self._lock = threading.Lock()
        self._ending: Ending | None = None
        self._stopped = False
        self._on_stop: list[Callable[[], None]] = []
        self._ended = threading.Event()
        self._uncommitted = False  # In a test's transaction no other thread sees the row.

    @property
    def stopped(self) -> bool:
        return self._stopped

    @property
    def can_keep_files(self) -> bool:
        return storage.is_set()

    @property
    def needs_json(self) -> bool:
        return bool(self._shaping and self._shaping.needs_json)

    @property
    def outermost(self) -> "Run":
        """The run that this one is nested in, however deeply, or else itself."""
        if self._parent:
            return self._parent.outermost
        return self

    @property
    def can_pause(self) -> bool:
        """Whether its call can go back to the queue without keeping another tool's thread waiting."""
        return self._parent is None or (bool(self.call.step) and self._parent.can_pause)

    def require_going(self) -> None:
        if self._stopped:
            raise Conflict("The call that would make this one has been stopped.")

    def enqueue(self, tool: ExuluTool | str, inputs: object) -> str:
        from tools_app.calls import direct  # This import is late because the two modules need each other.

        return direct.enqueue_nested(self, tool, inputs)

    def _new_steps(self) -> Stepping:
        from tools_app.calls.running.stepping import Steps  # Steps are made through `direct` too.

        return Steps(self)

    def perform(self) -> None:
        for _ in self.execute():
            pass

    def execute(self) -> Generator[values.Value, None, None]:
        """Run the tool on this thread, and yield each of its values.

        At the end, the call's next status is on record.
        """
        self._uncommitted = connection.in_atomic_block
        watchdog.guard(self)
        if self._parent:
            self._parent.when_stopped(self.cancel)
        self._during.enter_context(log_ids.labelled(request=self.call.request_id, call=str(self.call.pk)))
        with self._during, masking.hidden_from_logs(self.mask), wakeups.watching(self.call.pk, self._hear):
            try:
                yield from self._recorded(progress.Recorder(self.call, is_replay=self._plan.tool.resumable))
            except GeneratorExit:
                self._finish(Ending(Status.CANCELLED, {}, Fact(Kind.NOT_READ)))
                raise
            except KeyboardInterrupt:
                self._finish(endings.interrupted())
                raise
            except BaseException as error:
                self._finish(self._ending or self._with_source_reply(self._failure(error)))
            else:
                self._finish(self._with_source_reply(self._with_the_result()))

    def _with_the_result(self) -> Ending:
        if self._last.withheld:
            message = f"The tool ran, but its result is withheld. It {self._last.withheld}"
            return endings.failed("result_withheld", f"{message}, so the tool's settings can't be applied to it.")
        about = {"files": self._files.described or None, "stand_ins": self._stand_ins(self._last) or None}
        return Ending(Status.SUCCEEDED, self._last.as_fields() | about)

    def _with_source_reply(self, ending: Ending) -> Ending:
        if not self._plan.tool.source or ending.status not in FINAL:
            return ending
        if self._shaping and self.source_reply:
            self.source_reply["headers"] = self._shaping.headers(self.source_reply["headers"])
        facts = {"source_reply": self.source_reply, "short_fields": short_fields.of(self._last.result) or None}
        return dataclasses.replace(ending, fields=ending.fields | facts)

    def time_out(self) -> None:
        self._stop(endings.failed("timeout", f"The tool did not finish within {self._plan.tool.timeout:g} s."))

    def interrupt(self) -> None:
        self._stop(endings.interrupted())

    def cancel(self) -> None:
        if self.call.step and shutdown.time_is_up():  # Its parent will be resumed, and must hear the true cause.
            return self.interrupt()
        return self._stop(Ending(Status.CANCELLED, {}, Fact(Kind.PARENT_STOPPED)))

    def _recorded(self, recorder: progress.Recorder) -> Generator[values.Value, None, None]:
        # The tool gets a context of its own. Otherwise the code that reads our values would be taken for the tool's.
        inside = contextvars.copy_context()
        inside.run(current.set, self)
        inside.run(callbacks.enter)
        inside.run(self._span.make_current)
        if self._shaping:
            inside.run(masking.shape_message.set, self._shaping.message)
        context = dataclasses.replace(self._plan.context, _run=self)
        source = invocation.Invocation(self._plan, context, self.when_stopped, self.hide, self._new_steps).values()
        try:
            while not self._stopped:
                try:
                    self._last = inside.run(self._value_of, inside.run(next, source), recorder.files_as_before)
                except StopIteration as end:
                    if end.value is not None and not self._stopped:
                        self._last = inside.run(self._value_of, end.value, list)
                        yield self._last
                    break
                database.release_if_unused()
                with database.platform_connection():
                    is_stored = not self._stopped and recorder.add(self._last.as_event())
                if not is_stored:
                    self.cancel()  # This attempt no longer owns the call, so no row changes.
                    break
                yield self._last
        finally:
            inside.run(source.close)
            self._files.settle()
            if not self._stopped:
                recorder.flush()

    def _value_of(self, given: object, files_as_before: Callable[[], list[str]]) -> values.Value:
        def keep(file: File, shape: files.Shape = files.as_it_is) -> dict[str, Any]:
            return self._files.keep(file, self.mask, shape, files_as_before)

        if self._shaping:
            held = shaped.HeldFiles()
            unshaped = values.value_of(given, self.masked, held.hold, passing=_OURS)
            self.on_unshaped(unshaped)
            value = shaped.of(unshaped, self._shaping, held, keep)
        else:
            value = values.value_of(given, self.masked, keep, passing=_OURS)
        if self._parent and not self.call.step:  # A step's are read from its row, so that every replay has the same.
            self._parent.received.update(self._stand_ins(value))
        return value

    def masked(self, text: str) -> str:
        """Mask a part of what the tool gives, and note if that has changed it."""
        masked = self.mask(text)
        self._has_masked |= masked != text
        return masked

    def redacted(self, text: str) -> str:
        if self._shaping:
            return self._shaping.redacted(text)
        return text

    def _stand_ins(self, value: values.Value) -> list[str]:
        """What is not the real thing in the value, whether this call has replaced it or a nested one."""
        candidates = self.received | self._files.stand_ins
        if self._shaping:
            candidates.add(redacting.MARK)
        if self._has_masked:
            candidates.add(masking.STARS)
        found = stand_ins.found_in([value.result, value.items, self._files.described, self.source_reply], candidates)
        if set(found) - stand_ins.MARKS:  # It has a changed file, and whoever reads that gets the marks in it.
            return sorted({*found, *stand_ins.MARKS & (self.received | self._files.stand_ins)})
        return found

    def hide(self, secret: str) -> None:
        self.mask |= masking.Mask([secret])
        self._during.enter_context(masking.hidden_from_logs(self.mask))

    def _failure(self, error: BaseException) -> Ending:
        error = errors.unwrapped(error, _OURS)
        if isinstance(error, endings.Paused):
            return error.ending
        if isinstance(error, NeedsConsent) and self._plan.tool.credential:
            tool = self._plan.tool
            return endings.needs_consent(self.call, self._plan.tool.credential, error.scopes, has_steps=tool.resumable)
        if isinstance(error, errors.StepFailed):
            return endings.failed("step_failed", self._fit(error.summary)[:MAX_MESSAGE_CHARS])
        if isinstance(error, ToolError | invocation.NoToken) and self._can_wait_for_its_source():
            return endings.waits_for_its_source(self.call)
        if isinstance(error, invocation.NoToken):
            is_resumed = self._plan.tool.resumable and self.attempt > 1
            earlier = ""
            if is_resumed:
                earlier = " Any steps that it had made before stay done."
            return endings.failed("token_unavailable", f"{error}{earlier}")
        if isinstance(error, values.ResultTooLarge):
            return endings.failed("result_too_large", str(error))
        if isinstance(error, ToolError):
            return endings.failed(error.code, self._fit(str(error))[:MAX_MESSAGE_CHARS] or "The tool failed.")
        trace = self._traceback(error)
        if isinstance(error, values.ResultUnwritable):
            self._log("The result of the %s could not be written.", error, trace)
            return endings.failed("result_unwritable", str(error), trace)
        self._log("The %s crashed.", error, trace)
        why = "An administrator can see why."
        if isinstance(error, StorageFailed):
            why = error.detail
        return endings.failed("tool_crashed", f"The tool crashed. {why}", trace)

    def _traceback(self, error: BaseException) -> str:
        if self._shaping:
            text = self._shaping.traceback(error)
        else:
            text = "".join(traceback.format_exception(error))
        return self.redacted(masking.without_known_secrets(self.mask(plain_json.storable(text))))[-MAX_TRACEBACK_CHARS:]

    def _log(self, message: str, error: BaseException, trace: str) -> None:
        if self._shaping:  # A handler would get from the error all that the traceback leaves out.
            logger.error("%s\n%s", message % self.call, trace)
        else:
            logger.error(message, self.call, exc_info=error)

    def _can_wait_for_its_source(self) -> bool:
        """A job, a step or an approved call isn't given up for an outage, if its source has done nothing."""
        if not (self.may_be_sent_again and self.can_pause and health.of(self._plan.tool.source).keeps_failing):
            return False
        has_waited = self._claimed_version > 0 or bool(self.call.step)
        return has_waited and timeline.count(self.call.timeline, Kind.SOURCE_FAILING) < endings.MAX_WAITS_FOR_A_SOURCE

    def _fit(self, text: str) -> str:
        masked = self.mask(plain_json.storable(text))
        if self._shaping:
            return self._shaping.message(masked)
        return masked

    def _hear(self, revision: wakeups.Revision) -> None:
        if revision[0] > self._claimed_version:  # Somebody has cancelled the call, or a sweeper has taken us for dead.
            self.cancel()

    def when_stopped(self, callback: Callable[[], None]) -> None:
        self._on_stop.append(callback)
        if self._stopped:
            callback()

    def when_done(self, callback: Callable[[], None]) -> None:
        """Call it on the run's thread, once the tool has returned and its ending is on record."""
        self._during.callback(callback)

    def _settle(self, ending: Ending) -> bool:
        """Fix how the run ends, and return whether this was the first ending. A later one is dropped."""
        with self._lock:
            if self._ending is not None:
                return False
            self._ending = endings.with_retries(ending, self.call, self._plan.tool)
            return True

    def _stop(self, ending: Ending) -> None:
        """End the call from outside, since the tool's thread may be blocked for good."""
        if self._settle(ending):
            self._stopped = True
            for callback in self._on_stop.copy():
                callback()
            if not self._uncommitted:
                in_background(self._record)

    def _finish(self, ending: Ending) -> None:
        if self._settle(ending) or self._uncommitted:
            self._record()
        self._ended.wait()

    def _record(self) -> None:
        ending = self._ending
        assert ending is not None

        def move() -> None:
            fact = self._with_calls_left_waiting(ending)
            is_moved = states.move(self.call, ending.status, fact, **ending.fields)
            if is_moved and fact is not ending.fact:
                logger.warning("The %s is over. %s", self.call, fact.in_words())

        if self.place:
            self.place.leave()
        try:
            database.persistently(move, seconds=timing.RECORDING_SECONDS)
        finally:
            self._span.set("exulu.call.status", ending.status.value)
            self._span.end(ending.fields.get("error_code", ""))
            watchdog.dismiss(self)
            self._ended.set()
            self.on_end()

    def _with_calls_left_waiting(self, ending: Ending) -> Fact:
        if not (self.has_waiting_child and ending.status in FINAL):
            return ending.fact
        waiting = Call.objects.with_status(WAITING).filter(parent=self.call.pk, step=None).order_by("created_at")
        named = [[tool_id, str(key)] for tool_id, key in waiting.values_list("tool_id", "pk")[:10]]
        if not named:
            return ending.fact
        return Fact(ending.fact.kind, {**ending.fact.values, "left_waiting": named})
