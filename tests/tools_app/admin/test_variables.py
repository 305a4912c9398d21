import pytest
from cryptography.fernet import Fernet

from tools_app.models import Variable

VARIABLES = "/admin/tools_app/variable/"
SECRET = "hush-hush-1234"


def page_of(variable):
    return f"{VARIABLES}{variable.pk}/change/"


@pytest.fixture
def key(variable, row):
    """A secret that `search` uses."""
    key = variable("index_key", SECRET)
    row.variables = {"key": key.pk}
    row.save()
    return key


@pytest.mark.parametrize(("typed", "value"), [(f"{SECRET}\r\n", SECRET), ("one\r\ntwo\r\n", "one\ntwo\n")])
def test_a_new_secret_is_encrypted(root, typed, value):
    root.submit(f"{VARIABLES}add/", {"name": "key", "new_value": typed})

    assert (Variable.objects.get().value, Variable.objects.get().plain_value) == (value, "")


def test_no_page_shows_a_secret(root, staff, key):
    pages = [VARIABLES, page_of(key), f"{VARIABLES}{key.pk}/history/"]
    replies = [client.get(url) for client in (root, staff("view_variable")) for url in pages]
    replies += [root.submit(url, {"name": "bad name", "new_value": SECRET}) for url in (pages[1], f"{VARIABLES}add/")]

    for reply in replies:
        assert reply.status_code == 200
        assert SECRET not in reply.text
        assert key.ciphertext not in reply.text
    assert "Enter the value again" in replies[-1].text


def test_a_blank_value_keeps_the_secret_and_settings_follow_a_new_name(root, key):
    root.submit(page_of(key), {"name": "renamed"})

    assert Variable.objects.get(name="renamed").value == SECRET
    assert "search on support" in root.get(VARIABLES).text


def test_a_secret_becomes_plain_only_with_a_new_value(root, key):
    assert "Enter a new value" in root.submit(page_of(key), {"secret": False}).text

    root.submit(page_of(key), {"secret": False, "new_value": "open"})
    assert Variable.objects.values_list("plain_value", "ciphertext").get() == ("open", "")


@pytest.mark.parametrize("changes", [{}, {"new_value": ""}])
def test_a_plain_value_made_secret_leaves_the_history(root, variable, changes):
    plain = variable("key", SECRET, secret=False)

    root.submit(page_of(plain), {"secret": True, **changes})

    assert Variable.objects.get(secret=True).value == SECRET
    assert SECRET not in str(list(Variable.history.values()))


def test_a_variable_in_use_is_not_deleted(root, key, variable):
    spare = variable("spare", "unused")
    bulk = {"action": "delete_selected", "_selected_action": [key.pk, spare.pk], "post": "yes"}

    assert "search on support" in root.post(f"{VARIABLES}{key.pk}/delete/", {"post": "yes"}).text
    assert "search on support" in root.post(VARIABLES, bulk).text
    assert Variable.objects.count() == 2

    root.post(f"{VARIABLES}{spare.pk}/delete/", {"post": "yes"})
    assert Variable.objects.get() == key


def test_a_new_value_for_a_variable_in_use_needs_the_permission_to_use_variables(staff, key):
    reply = staff("change_variable").submit(page_of(key), {"new_value": "https://elsewhere.example"})

    assert "Tools use this variable, so you need the permission" in reply.text
    assert Variable.objects.get().value == SECRET


def test_a_secret_that_no_key_opens_is_flagged_and_can_be_entered_again(root, key, settings):
    settings.EXULU_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]

    assert "Unreadable" in root.get(VARIABLES).text
    assert "to be entered again" in root.get("/admin/tools_app/agent/support/change/").text

    root.submit(page_of(key), {"new_value": "found again"})
    assert Variable.objects.get().value == "found again"


@pytest.mark.parametrize(
    ("typed", "is_warned"), [(f"{SECRET} ", True), (f"{SECRET}\r\n", False), ("a\r\nb\r\n", False)]
)
def test_a_secret_with_a_space_at_its_end_gets_a_warning(root, typed, is_warned):
    root.submit(f"{VARIABLES}add/", {"name": "key", "new_value": typed})

    assert ("ends with a space" in root.get(VARIABLES).text) == is_warned
