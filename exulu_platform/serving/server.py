import gc
import math
import signal
import time
from importlib import import_module
from types import FrameType

import uvicorn
from django.conf import settings

from exulu_platform.serving.protocol import NeverUpgrading
from tools_app import exulu, lifecycle
from tools_app.calls import timing


class Server(uvicorn.Server):
    """Extends uvicorn's server so that a stop signal also reaches open streams at once."""

    def __init__(self) -> None:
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
        super().__init__(config)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # We don't call super(). It raises the signal again later, so a graceful stop would look like a failure.
        if self.should_exit and sig == signal.SIGINT:
            self.force_exit = True
        self.should_exit = True
        lifecycle.begin_shutdown()


def refuse_calls() -> None:
    """A stuck web process answers 503 for a moment before it is replaced, so that a probe can read the reason."""
    lifecycle.begin_shutdown()
    time.sleep(max(1, timing.heartbeat().total_seconds() / 2))
