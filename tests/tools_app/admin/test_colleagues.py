"""Saving a page that was opened before a colleague saved."""

from tools_app.models import Agent, ApplicationGrant, Variable

SUPPORT = "/admin/tools_app/agent/support/change/"


def test_a_clash_names_their_value_and_saving_again_keeps_their_other_changes(root, support, finance):
    mine = root.get(SUPPORT)
    root.submit(SUPPORT, {"name": "Theirs", "open_to_all": False, "groups": finance.pk})

    refused = root.submit(mine, {"name": "Mine"})
    root.submit(refused)

    assert "Name is now “Theirs”" in refused.text
    assert list(Agent.objects.values_list("name", "open_to_all", "groups")) == [("Mine", False, finance.pk)]


def test_different_settings_of_one_tool_are_both_kept(root, row):
    url = f"/admin/tools_app/agenttool/{row.pk}/change/"
    mine = root.get(url)
    root.submit(url, {"config-limit": "3", "enabled": False})

    root.submit(mine, {"config-prefix": "mine"})

    row.refresh_from_db()
    assert (row.enabled, row.config) == (False, {"limit": 3, "prefix": "mine"})


def test_a_value_that_became_a_secret_stays_one(root, variable):
    url = f"/admin/tools_app/variable/{variable('key', 'north', secret=False).pk}/change/"
    mine = root.get(url)
    root.submit(url, {"secret": True, "new_value": "hush-hush"})

    root.submit(mine, {"description": "Mine"})

    key = Variable.objects.get()
    assert (key.description, key.secret, key.value) == ("Mine", True, "hush-hush")


def test_a_key_is_not_given_to_a_model_that_changed_unseen(root, support, variable):
    key, mine = variable("key", "hush-hush"), root.get(SUPPORT)
    Agent.objects.update(model_base_url="https://elsewhere.example")

    assert "is now “https://elsewhere.example”" in root.submit(mine, {"model_key": key.pk}).text
    assert Agent.objects.get().model_key is None


def test_a_withdrawn_grant_stays_withdrawn(root, shop):
    mine = root.get(f"/admin/oauth2_provider/application/{shop.pk}/change/")
    ApplicationGrant.objects.update(may_approve=False)

    assert root.submit(mine, {"name": "Store"}).status_code == 302
    assert not ApplicationGrant.objects.get().may_approve


def test_a_deactivated_user_stays_so_when_an_older_page_saves_their_address(root, ada, api):
    url = f"/admin/auth/user/{ada.pk}/change/"
    mine = root.get(url)
    root.submit(url, {"is_active": False})

    root.submit(mine, {"email": "ada@elsewhere.example"})

    ada.refresh_from_db()
    assert (ada.email, ada.is_active) == ("ada@elsewhere.example", False)
    assert api.get("/agents").status_code == 401
