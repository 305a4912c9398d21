"""Runs Python code inside a deployment, without the time that a new interpreter takes to import our libraries.

Each piece of code gets a process of its own, forked from one that has imported them and has read no settings.
"""

import contextlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        *("django.db.models", "django.db.migrations", "django.forms", "django.http", "django.template", "django.test"),
        *("celery.app.base", "cryptography.fernet", "httpx2", "jwcrypto.jwt", "oauthlib.oauth2", "yaml", "tools_app"),
    ]
)


def run(code: str, *, cwd: Path, env: dict[str, str]) -> str:
    """Gives what the code printed."""
    with tempfile.TemporaryDirectory(prefix="exulu-seeding-") as folder:
        printed, errors = Path(folder, "printed"), Path(folder, "errors")
        process = _forks.Process(target=_shell, args=(code, cwd, env, printed, errors))
        process.start()
        process.join(120)
        process.kill()
        assert process.exitcode == 0, f"{code} failed:\n{printed.read_text()}{errors.read_text()}"
        return printed.read_text().strip()


def _shell(code: str, cwd: Path, env: dict[str, str], printed: Path, errors: Path) -> None:
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["exulu", "shell", "--no-imports", "--command", code]
    with errors.open("w") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    with printed.open("w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
        from exulu_platform import cli

        cli.main()
