import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.fernet import Fernet

from exulu_platform.data_folder import DataFolder
from tests.support.deployment import Deployment
from tests.support.environment import CHECKOUT, clean_environment, free_port

PRINT_SETTINGS = """
import json
from exulu_platform import settings
print(json.dumps({name: value for name, value in vars(settings).items() if name.isupper()}, default=str))
"""


@pytest.fixture
def load(tmp_path):
    """The settings of a new process with these variables, or the last line of its complaint."""

    def load(**variables):
        env = {**clean_environment(), "PYTHONPATH": str(CHECKOUT), **variables}
        command = [sys.executable, "-c", PRINT_SETTINGS]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
        return done.stderr.splitlines()[-1] if done.returncode else json.loads(done.stdout)

    return load


def test_with_no_settings_it_is_private_and_embedded(load, tmp_path):
    settings = load()

    assert settings["DEBUG"] is False
    assert settings["EXULU_PUBLIC_URL"] == "http://127.0.0.1:8000"
    assert settings["DATABASES"]["default"]["NAME"] == str(tmp_path / "data" / "exulu.sqlite3")
    assert settings["EMAIL_BACKEND"].endswith("dummy.EmailBackend")
    assert "exulu_platform.demo" not in settings["INSTALLED_APPS"]
    assert not {"EXULU_RATE_LIMIT", "EXULU_REDIS_URL", "EXULU_WORKERS"} & set(settings)


def test_the_time_zone_is_set_by_its_name(load):
    assert load(EXULU_TIME_ZONE="Asia/Tokyo")["TIME_ZONE"] == "Asia/Tokyo"
    assert "EXULU_TIME_ZONE must be the name of a time zone" in load(EXULU_TIME_ZONE="Tokyo")


def test_keys_are_kept_between_starts_and_only_their_owner_reads_them(load, tmp_path):
    first, second = load(), load()

    assert first["SECRET_KEY"] == second["SECRET_KEY"]
    assert first["EXULU_ENCRYPTION_KEYS"] == second["EXULU_ENCRYPTION_KEYS"]
    for name in ["secret_key", "encryption_keys"]:
        assert stat.S_IMODE((tmp_path / "data" / name).stat().st_mode) == 0o600


def test_racing_starts_agree_on_one_key(tmp_path):
    folder = DataFolder(tmp_path / "data")

    with ThreadPoolExecutor(16) as pool:
        keys = set(pool.map(lambda number: folder.secret("key", lambda: str(number)), range(16)))

    assert len(keys) == 1


def test_an_emptied_key_file_is_an_error_rather_than_a_new_key(load, tmp_path):
    load()
    (tmp_path / "data" / "encryption_keys").write_text("")

    assert "encryption_keys is empty" in load()


def test_production_settings_are_read_and_write_nothing(load, tmp_path):
    keys = [Fernet.generate_key().decode() for _ in range(2)]

    settings = load(
        DATABASE_URL="postgres://exulu:p%40ss@db.example.com/exulu?sslmode=require",
        REDIS_URL="rediss://redis.example.com/1",
        SECRET_KEY="a-secret",
        EXULU_ENCRYPTION_KEYS=", ".join(keys),
        EXULU_PUBLIC_URL="https://Tools.example.com/",
        EXULU_TOOL_MODULES="one, two.tools,",
        EXULU_WORKERS="False",
        EXULU_DB_POOL_SIZE="3",
        EXULU_HEARTBEAT_SECONDS="0.5",
        EXULU_RATE_LIMIT=" ",
    )

    database = settings["DATABASES"]["default"]
    assert (database["PASSWORD"], database["OPTIONS"]["sslmode"]) == ("p@ss", "require")
    assert database["OPTIONS"]["pool"]["max_size"] == 3
    assert settings["CELERY"]["broker_use_ssl"] == {"ssl_cert_reqs": "required"}
    assert settings["EXULU_ENCRYPTION_KEYS"] == keys
    assert settings["EXULU_PUBLIC_URL"] == "https://tools.example.com"
    assert "tools.example.com" in settings["ALLOWED_HOSTS"]
    assert settings["SESSION_COOKIE_SECURE"] is True
    assert settings["EXULU_TOOL_MODULES"] == ["one", "two.tools"]
    assert (settings["EXULU_WORKERS"], settings["EXULU_HEARTBEAT_SECONDS"]) == (False, 0.5)
    assert "EXULU_RATE_LIMIT" not in settings
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "value", "wanted"),
    [
        ("EXULU_WORKERS", "maybe", "true or false"),
        ("EXULU_POOL_SIZE", "0", "a whole number above 0"),
        ("EXULU_SHUTDOWN_SECONDS", "nan", "a number of seconds"),
        ("EXULU_PUBLIC_URL", "tools.example.com", "an origin"),
        ("EXULU_PUBLIC_URL", "https://example.com/tools", "an origin with no path"),
    ],
)
def test_a_wrong_variable_is_named_with_what_it_should_be(load, name, value, wanted):
    assert f"{name} must be {wanted}" in load(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://root:hunter2@db.example.com/exulu"),
        ("REDIS_URL", "hunter2@redis.example.com"),
        ("EXULU_ENCRYPTION_KEYS", "hunter2"),
    ],
)
def test_a_wrong_secret_variable_is_named_but_not_shown(load, name, value):
    complaint = load(**{name: value})

    assert name in complaint
    assert "hunter2" not in complaint


def test_the_command_reports_a_wrong_setting_in_one_line(tmp_path):
    done = Deployment(tmp_path, {"EXULU_WORKERS": "maybe"}).manage("serve", "--port", free_port(), check=False)

    assert done.returncode == 1
    assert done.stderr == "exulu: EXULU_WORKERS must be true or false, but it is 'maybe'.\n"


def test_a_database_on_another_machine_needs_what_machines_must_share(load, tmp_path):
    complaint = load(DATABASE_URL="postgresql://exulu@db.example.com/exulu")

    for name in ["SECRET_KEY", "EXULU_ENCRYPTION_KEYS", "REDIS_URL", "EXULU_PUBLIC_URL"]:
        assert f"set {name}" in complaint
    assert list(tmp_path.iterdir()) == []


def test_postgresql_and_redis_on_loopback_need_nothing_more(load):
    assert load(DATABASE_URL="postgresql://exulu@127.0.0.1/exulu", REDIS_URL="redis://localhost")["SECRET_KEY"]


@pytest.mark.parametrize("name", ["EXULU_DEBUG", "EXULU_DEMO"])
def test_a_public_address_refuses_what_is_meant_for_a_developer(load, name):
    assert f"switch off {name}" in load(EXULU_PUBLIC_URL="https://tools.example.com", **{name: "true"})


def test_listening_beyond_loopback_needs_a_public_url(tmp_path):
    # With --help, so that nothing would listen even if the guard failed.
    done = Deployment(tmp_path, {}).manage("serve", "--host", "0.0.0.0", "--help", check=False)

    assert done.returncode == 1
    assert "set EXULU_PUBLIC_URL" in done.stderr
