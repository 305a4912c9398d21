"""Somebody else's Django project: `startproject`, the files in `own/`, our wheel, and what the manual says to add."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.environment import CHECKOUT, clean_environment, free_port
from tests.support.process import Process

REQUIRED = (CHECKOUT / "docs/guides/existing-project.md").read_text()
OPTIONAL = (CHECKOUT / "docs/guides/existing-project-options.md").read_text()

OWN_SETTINGS = """
import os

DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1"]
INSTALLED_APPS += ["accounts"]
MIDDLEWARE += ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
AUTH_USER_MODEL = "accounts.Member"
LOGIN_URL = "admin:login"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DATABASES["default"]["ATOMIC_REQUESTS"] = True
CELERY_BROKER_URL = os.environ["BROKER_URL"]
LOGGING = {"version": 1, "disable_existing_loggers": False, "root": {"handlers": ["all"]},
           "handlers": {"all": {"class": "logging.StreamHandler"}}}
"""


def install_wheel(folder):
    """Gives the folder that holds the wheel's packages. Their dependencies come from this environment."""
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target"]
    subprocess.run([*install, folder / "packages", *folder.glob("*.whl")], check=True, capture_output=True)
    return folder / "packages"


class Project:
    def __init__(self, folder, env):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {**clean_environment(), **env, "EXULU_PUBLIC_URL": self.url, "PYTHONUNBUFFERED": "1"}

    def create(self):
        subprocess.run(
            [sys.executable, "-m", "django", "startproject", "mysite", self.folder], env=self.env, check=True
        )
        shutil.copytree(Path(__file__).with_name("own"), self.folder, dirs_exist_ok=True)
        self.append("mysite/settings.py", OWN_SETTINGS)

    def copy(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Project(folder, self.env)

    def append(self, name, code):
        with (self.folder / name).open("a") as file:
            file.write(f"\n{code}")

    def follow(self, manual):
        for name, code in re.findall(r"^```python\n# (\S+)\n(.*?)^```", manual, re.MULTILINE | re.DOTALL):
            self.append(name, code)

    def manage(self, *arguments, fails=False):
        """Gives what it printed, or its complaint if it `fails`."""
        command = [sys.executable, "manage.py", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, check=False)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout.strip()

    def web(self):
        return self._process([*_printed("uvicorn"), "--port", self.port], ready="Uvicorn running")

    def worker(self):
        return self._process([*_printed("celery"), "--loglevel", "info"], ready=" ready.")

    def _process(self, command, ready):
        log = self.folder / f"{command[0]}.log"
        command = [sys.executable, "-m", *command]
        return Process(command, log, lambda: ready in log.read_text(), cwd=self.folder, env=self.env)


def _printed(program):
    return shlex.split(re.search(rf"^{program} .*", REQUIRED, re.MULTILINE)[0])
