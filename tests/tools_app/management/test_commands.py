import io

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from tests.support.api import Api
from tools_app.models import Variable, encryption


def run(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


def add(a: int, b: int = 0):
    """Adds two numbers."""
    return a + b


def test_issue_token_prints_only_a_working_token(ada):
    [token] = run("issue_token", "ada", "--scope", "tools:read", "--days", "1").splitlines()

    assert (Api(token).get("/agents").status_code, Api(token).get("/calls").status_code) == (200, 403)


@pytest.mark.parametrize("arguments", [["nobody"], ["ada", "--days", "0"], ["ada", "--scope", "all"]])
def test_issue_token_explains_a_mistake(ada, arguments):
    with pytest.raises(CommandError):
        run("issue_token", *arguments)


def test_tools_lists_them(db, register):
    register(add)

    assert "add function default Adds two numbers." in " ".join(run("tools").split())


def test_call_prints_the_result_or_the_true_reason(offer):
    offer(add)

    assert run("call", "support", "add", '{"a": 1, "b": 2}') == "3\n"
    with pytest.raises(CommandError, match="There is no agent 'sales'"):
        run("call", "sales", "add")
    with pytest.raises(CommandError, match="a: Field required"):
        run("call", "support", "add")


def test_rotating_keys_is_safe_to_interrupt(variable, settings, monkeypatch):
    old, new = settings.EXULU_ENCRYPTION_KEYS[0], Fernet.generate_key().decode()
    for name in "abc":
        variable(name, name * 5)
    settings.EXULU_ENCRYPTION_KEYS = [new, old]
    encrypt, tries = encryption.encrypt, iter([True, False])
    with monkeypatch.context() as patch:
        patch.setattr(encryption, "encrypt", lambda text: encrypt(text) if next(tries) else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run("rotate_keys")
    assert [each.value for each in Variable.objects.all()] == ["aaaaa", "bbbbb", "ccccc"]

    run("rotate_keys")

    settings.EXULU_ENCRYPTION_KEYS = [new]
    assert [each.value for each in Variable.objects.all()] == ["aaaaa", "bbbbb", "ccccc"]
