"""The npm package in `client-js` and the app in `examples/chat`, which share one installation at the root."""

import fcntl
import hashlib
import subprocess

import pytest

from tests.clients.conftest import any_database, demo  # noqa: F401 (fixtures)
from tests.support.environment import CHECKOUT, find_program
from tests.support.model import Model
from tests.tools_app.conftest import ada, finance, offer, register, rows, served, shop, support  # noqa: F401 (fixtures)

PACKAGE = CHECKOUT / "client-js"
QUIETLY = ("--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")


class Npm:
    def __init__(self):
        self.node = find_program("node", package="nodejs npm")
        self.program = find_program("npm", package="npm")

    def __call__(self, *arguments, cwd=CHECKOUT):
        return self.run(self.program, *arguments, cwd=cwd)

    def tool(self, name, *arguments, cwd=CHECKOUT):
        return self.run(CHECKOUT / "node_modules" / ".bin" / name, *arguments, cwd=cwd)

    @staticmethod
    def run(*command, cwd=CHECKOUT):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def when_changed(self, files, stamp, *arguments):
        """Test runs that go side by side take turns."""
        with (CHECKOUT / "package.json").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            wanted = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
            if not stamp.exists() or stamp.read_text() != wanted:
                self(*arguments)
                stamp.write_text(wanted)


@pytest.fixture(scope="session")
def npm():
    npm = Npm()
    npm.when_changed([CHECKOUT / "package-lock.json"], CHECKOUT / "node_modules" / ".installed", "ci", *QUIETLY)
    return npm


@pytest.fixture(scope="session")
def built(npm):
    """The package, compiled, which also checks its types."""
    sources = [PACKAGE / "tsconfig.json", *PACKAGE.glob("src/**/*.ts")]
    npm.when_changed(sources, PACKAGE / "dist" / ".built", "run", "build")
    return PACKAGE


@pytest.fixture
def model():
    with Model() as model:
        yield model
