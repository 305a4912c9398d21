import subprocess
from importlib import metadata

import pytest

from tests.support.deployment import EXULU
from tests.support.environment import clean_environment


@pytest.mark.parametrize("asking", ["--version", "version"])
def test_the_version_is_ours_and_not_djangos(tmp_path, asking):
    done = subprocess.run([*EXULU, asking], cwd=tmp_path, env=clean_environment(), capture_output=True, check=True)

    assert done.stdout.decode().strip() == metadata.version("exulu-platform")


def test_commands_print_utf_8_in_an_ascii_locale(deploy):
    deployment = deploy()
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    manifest = deployment.folder / "set-up.yaml"
    manifest.write_text("agents: {sales: {name: Café 東京}}", encoding="utf-8")
    deployment.manage("migrate")

    assert "Café 東京" in deployment.manage("apply", manifest, env=ascii_only).stdout
    assert "Café 東京" in deployment.manage("export", env=ascii_only).stdout


def test_a_command_before_the_first_migration_names_migrate(deploy):
    deployment = deploy(fresh=True)
    (deployment.folder / "set-up.yaml").write_text("agents: {sales: {}}")

    said = deployment.manage("apply", "set-up.yaml", check=False).stderr

    assert ("Run the command `migrate` first." in said, "Traceback" in said) == (True, False)


@pytest.mark.database("sqlite")
def test_slips_in_the_environment_are_named(deploy):
    deployment = deploy()

    def said(**env):
        return deployment.manage("call", "sales", "count_words", env=env, check=False).stderr

    assert said(DJANGO_SETTINGS_MODULE="my_setings").startswith("exulu: DJANGO_SETTINGS_MODULE names 'my_setings'")
    hidden = said(EXULU_TOOL_MODULES="calendar")
    assert "The tool module 'calendar' is not loaded" in hidden
    assert "Is its module in EXULU_TOOL_MODULES?" in hidden


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    command = [*EXULU, "shell", "--no-imports", "--command", "for line in range(10**6): print(line)"]
    env = {**clean_environment(), "EXULU_DATA_DIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == "exulu: The output was cut short, because its reader closed the pipe.\n"
