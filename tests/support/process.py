import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from tests.support.waiting import PATIENCE, wait_for


class Process:
    """A program that a test can start, stop, kill and start again. Its output goes to one file."""

    stop_signal = signal.SIGTERM

    def __init__(self, command: Sequence[object], log_file: Path, ready: Callable[[], object], **options: Any) -> None:
        self.command = [str(part) for part in command]
        self.log_file = log_file
        self._ready = ready
        self._options = options
        self._popen: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def running(self) -> bool:
        return self._popen is not None and self._popen.poll() is None

    @property
    def log(self) -> str:
        """Everything it has written, over all its starts."""
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    @property
    def latest_log(self) -> str:
        return self.log[self._log_start :]

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def start(self, *, wait: bool = True) -> None:
        assert not self.running, f"{self.command} is already running"
        self._log_start = len(self.log)
        with self.log_file.open("ab") as log:
            self._popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self._options
            )
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        wait_for(lambda: not self.running or self._ready(), what=f"{self.command} to be ready")
        assert self.running, f"{self.command} ended:\n{self.latest_log}"

    def signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def wait(self) -> int:
        return self._popen.wait(PATIENCE)

    def stop(self) -> int:
        """Asks it to stop, and gives its exit code."""
        self.signal(self.stop_signal)
        return self.wait()

    def kill(self, *, children: bool = False) -> None:
        """kill -9, of this process alone unless `children` is set."""
        if not self.running:
            return
        family = self.children() if children else []
        self._popen.kill()
        _signal_all(family, signal.SIGKILL)
        self.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Suspends it and its children with SIGSTOP for the length of the block."""
        self.signal(signal.SIGSTOP)
        family = [psutil.Process(self.pid), *self.children()]
        try:
            _signal_all(family, signal.SIGSTOP)
            yield
        finally:
            _signal_all(family, signal.SIGCONT)

    def restart(self) -> None:
        if self.running:
            self.stop()
        self.start()


class Parent(Process):
    """`exulu serve` or `exulu worker`. `pid` is the parent process, and its children run the tools."""

    def child(self, command: str) -> psutil.Process:
        """Its child that runs `serve` or `worker`, once there is one."""

        def find() -> psutil.Process | None:
            for child in psutil.Process(self.pid).children():
                with suppress(psutil.NoSuchProcess):
                    if {command, "--supervised"} <= set(child.cmdline()):
                        return child
            return None

        return wait_for(find, what=f"a child that runs {command}")

    def has_child(self, pid: int) -> bool:
        return self.running and pid in [child.pid for child in self.children()]

    def kill(self, *, children: bool = False) -> None:
        """kill -9 of the parent and of those that run the tools. With `children`, of the programs that they run too."""
        if not self.running:
            return
        self.signal(signal.SIGSTOP)  # It must start no other child meanwhile.
        family = psutil.Process(self.pid).children(recursive=children)
        _signal_all(family, signal.SIGKILL)
        super().kill()
        wait_for(lambda: all(map(_has_closed_its_files, family)), what="the killed processes to end")


def _has_closed_its_files(process: psutil.Process) -> bool:
    """A process shows as a zombie as soon as its main thread has ended, while another may still hold the port."""
    try:
        return has_ended(process) and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def _signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def has_ended(process: psutil.Process) -> bool:
    # An orphan stays a zombie in a container whose first process reaps nothing.
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def own_programs(argument: str) -> list[psutil.Process]:
    """This process's children that were given the argument, and those that have ended and aren't reaped yet."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):  # It has ended just now.
            if child.status() == psutil.STATUS_ZOMBIE or argument in child.cmdline():
                found.append(child)
    return found
