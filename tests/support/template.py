"""A migrated SQLite database that test runs copy, because migrating takes longer than hundreds of tests do.

It is kept in pytest's cache folder, and made anew when a migration, a ready group or a pinned package changes.
"""

import fcntl
import hashlib
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.deployment import Deployment
from tests.support.environment import CHECKOUT

FOLDER = CHECKOUT / ".pytest_cache" / "templates"
MADE_FROM = ("*/migrations/*.py", "tools_app/people/roles.py", "exulu_platform/settings/*.py", "requirements.txt")


def copy_to(target: Path) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    template = FOLDER / f"{_digest()}.sqlite3"
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # One of pytest's processes migrates, and the others wait for it.
        if not template.exists():
            _make(template)
        _copy(template, target)


def _make(template: Path) -> None:
    for outdated in FOLDER.glob("*.sqlite3"):
        outdated.unlink()
    with tempfile.TemporaryDirectory(prefix="exulu-template-") as folder:
        deployment = Deployment(Path(folder), {})
        deployment.manage("migrate")
        _copy(deployment.data / "exulu.sqlite3", template.with_suffix(".partial"))
    template.with_suffix(".partial").rename(template)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


def _digest() -> str:
    files = sorted(file for pattern in MADE_FROM for file in CHECKOUT.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
