"""What the parent process and a child tell each other.

The child gets an `Assignment` in its environment. It answers over a socket, with one message on each line: first its
`Settings` as JSON, once it is ready, and from then on `ALIVE` or `STUCK`.
"""

import signal
from typing import NamedTuple

ASSIGNMENT_VARIABLE = "EXULU_ASSIGNMENT"
ALIVE = "alive"
STUCK = "stuck"

# On this signal the child writes its threads' stacks to the socket, even if no Python code can run.
STACKS_SIGNAL = signal.SIGUSR2


class Assignment(NamedTuple):
    channel: int  # The descriptor of the child's end of the socket.
    listener: int | None  # For a web process, the descriptor of the socket to serve on.
    is_first: bool  # The first web process migrates the database.
    frozen_pid: int | None  # The child that this one replaces, if that was frozen.


class Settings(NamedTuple):
    """What the parent needs of Django's settings, which it never loads. The defaults hold until a child is ready."""

    wants_worker: bool = False
    frozen_seconds: float = 0  # A child that is silent for this long is frozen.
    stop_seconds: float = 5  # A child that is told to stop is killed after this long.
    time_zone: str = "UTC"
