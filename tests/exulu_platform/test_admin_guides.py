"""The manifests and commands of the administrator's pages, run on the demo as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import blocks
from tests.support.environment import clean_environment, find_program
from tests.support.receiver import SECRET

pytestmark = pytest.mark.database("sqlite")

PAGES = (
    *("guides/agents.md", "guides/schedules.md", "guides/staging-to-production.md", "guides/webhooks.md"),
    "reference/rules.md",
)
ENVIRONMENT = {
    "CATALOG_KEY": "a-key",
    "CATALOG_URL": "https://catalog.example.com",
    "HOOK_SECRET": SECRET,
    "SLACK_URL": "https://slack.example.com/hook",
}


def test_the_first_import_and_the_other_pages_manifests(deploy):
    find_program("curl", package="curl")
    demo = deploy(env={"EXULU_DEMO": "true", "EXULU_WORKERS": "false", **ENVIRONMENT})
    web = demo.serve()
    manifest, commands = (
        blocks("docs/start/first-import.md", language)[0].replace("http://127.0.0.1:8000", web.url)
        for language in ("yaml", "sh")
    )
    (demo.folder / "store.yaml").write_text(manifest)
    (demo.folder / ".venv").symlink_to(Path(sys.prefix))
    env = {**clean_environment(), **{name: str(value) for name, value in demo.env.items()}}

    done = subprocess.run(
        ["bash", "-ec", commands], cwd=demo.folder, env=env, capture_output=True, text=True, check=True
    )

    assert "Gooseneck kettle" in done.stdout
    assert re.findall(r'"status": ?"(\w+)"', done.stdout) == ["succeeded", "awaiting_approval"]

    # These are dry runs, so that no webhook is ever sent.
    examples = [example for page in PAGES for example in blocks(f"docs/{page}", "yaml")]
    demo.python(
        "from tools_app.setup import manifest\n"
        f"for example in {examples!r}:\n"
        "    assert manifest.apply(example, dry_run=True), example"
    )
