"""docs/start/first-tool.md, followed block by block in an empty folder, with the built wheel."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.existing_project.project import install_wheel
from tests.support.environment import CHECKOUT, clean_environment, find_program, free_port
from tests.support.process import Process

BLOCKS = re.findall(
    r"^```(\w+)\n(.*?)^```", (CHECKOUT / "docs/start/first-tool.md").read_text(), re.MULTILINE | re.DOTALL
)
EXPORT = re.compile(r"^export (\w+)=(\S+)$", re.MULTILINE)


class Reader:
    """Does what the page says, on a free port, and without the prompt for a password."""

    def __init__(self, folder, packages):
        self.folder, self.port = folder, free_port()
        self.env = clean_environment()
        self.env["PATH"] = os.pathsep.join([str(packages / "bin"), str(Path(sys.executable).parent), self.env["PATH"]])
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(packages), self.env.get("PYTHONPATH")]))
        self.env["no_proxy"] = "127.0.0.1"
        self.running = {}
        self.printed = ""

    def follow(self, language, block):
        if language != "sh":
            file = self.folder / block.partition("\n")[0].removeprefix("# ")
            file.parent.mkdir(exist_ok=True)
            file.write_text(block)
        elif block.startswith("exulu serve"):
            self.start("serve", f"{block} --port {self.port}", self.env, ready=" ready.")
        else:
            if "startapp" in block:
                assert self.running["serve"].stop() == 0
            self.printed += self.run(block.replace(":8000", f":{self.port}").replace("--email", "--noinput --email"))

    def run(self, script):
        self.env.update(EXPORT.findall(script))
        command = ["bash", "-e", "-c", script]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, script + done.stdout + done.stderr
        return done.stdout

    def start(self, name, command, env, ready):
        log = self.folder.parent / f"{name}.log"
        process = Process(shlex.split(command), log, lambda: ready in process.latest_log, cwd=self.folder, env=env)
        self.running[name] = process
        process.start()


@pytest.fixture
def reader(tmp_path):
    find_program("curl", package="curl")
    (tmp_path / "project").mkdir()
    reader = Reader(tmp_path / "project", install_wheel(tmp_path))
    yield reader
    for process in reader.running.values():
        process.kill(children=True)
        sys.stdout.write(process.log)


@pytest.mark.database("sqlite")
def test_the_page_works_as_written(reader, tmp_path):
    (_, installing), *blocks = BLOCKS
    assert "pip install" in installing  # The fixture has installed the wheel, without the network.
    assert str(tmp_path) in reader.run("python -c 'import exulu_platform; print(exulu_platform.__file__)'")

    for language, block in blocks:
        reader.follow(language, block)

    assert "\n3\n" in reader.printed
    assert '"result":"2"' in reader.printed
    assert "Saved note 1." in reader.printed
    assert reader.printed.count(" 1 passed in ") == 2
