import subprocess
import sys

import pytest

from tests.support.environment import CHECKOUT, DATABASE, find_program


@pytest.mark.skipif(DATABASE != "postgresql", reason="the drill runs on PostgreSQL and Redis")
@pytest.mark.usefixtures("postgres", "redis_server")  # So that it skips where they aren't installed.
def test_a_short_drill_proves_the_guarantees():
    find_program("nginx", "/usr/sbin/nginx", package="nginx")
    command = [sys.executable, "-m", "drill", "--calls", "300"]

    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)

    assert (done.returncode, done.stdout.count(": proved")) == (0, 13), done.stdout + done.stderr
