import gc
import math
import os
import signal
import socket
import time
from importlib import import_module
from types import FrameType

import uvicorn
from django.conf import settings

from exulu_platform.serving import handover
from exulu_platform.serving.protocol import NeverUpgrading
from exulu_platform.serving.replacement import Replacement
from exulu_platform.serving.supervisor import Supervisor
from tools_app import exulu, lifecycle
from tools_app.calls import timing


class Server(uvicorn.Server):
    """Extends uvicorn's server so that a stop signal also reaches open streams and the worker at once."""

    def __init__(self, supervisor: Supervisor) -> None:
        config = uvicorn.Config(
            "exulu_platform.asgi:application",
            interface="asgi3",
            lifespan="on",
            http=NeverUpgrading,
            ws="none",
            log_config=None,
            server_header=False,
            # A proxy usually keeps an idle connection for 60 s. We wait longer, so it never reuses one that we closed.
            timeout_keep_alive=75,
            # Requests get longer than calls do, so the client of an interrupted call still gets its response.
            timeout_graceful_shutdown=math.ceil(exulu.config.shutdown_seconds + lifecycle.RECORDING_SECONDS),
        )
        config.load()
        import_module(settings.ROOT_URLCONF)  # The first request would otherwise wait for the views to be imported.
        gc.freeze()  # Everything loaded so far lives until exit, so the garbage collector can skip it.
        gc.set_threshold(10_000)  # With the default of 700, it would scan every request's objects several times.
        super().__init__(config)
        self._supervisor = supervisor
        self._replacement = Replacement()
        self._was_told_to_stop = False

    def serve_until_stopped(self, listener: socket.socket, *, has_siblings: bool) -> None:
        """Serves until a stop signal arrives. If the process can no longer work, it starts afresh."""

        def make_way() -> None:
            lifecycle.begin_shutdown()
            time.sleep(max(1, timing.heartbeat().total_seconds() / 2))  # A probe gets the chance to read the reason.
            if not has_siblings:  # Nobody else would answer, and a 503 is better than silence.
                lifecycle.drain()
            if not self.should_exit:
                handover.descriptors["listener"] = os.dup(listener.fileno())  # uvicorn closes the one that it has.
                self.should_exit = True

        self._replacement.watch(make_way)
        self.run(sockets=[listener])
        self._replacement.carry_out()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # We don't call super(). It raises the signal again later, which would end this process before its worker.
        if self._was_told_to_stop and sig == signal.SIGINT:
            self.force_exit = True
        self._replacement.call_off()
        self.should_exit = self._was_told_to_stop = True
        self._supervisor.stop(at_once=self.force_exit)
        lifecycle.begin_shutdown()
