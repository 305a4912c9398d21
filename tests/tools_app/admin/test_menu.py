from tools_app import menu


def menu_of(client, url="/admin/"):
    apps = client.get(url).context["available_apps"]
    return {app["name"]: [model["name"] for model in app["models"]] for app in apps}


def test_the_menu_is_ordered_by_what_an_administrator_does(root):
    listed = menu_of(root)

    assert list(listed) == ["Set up", "Govern", "Operate", "People", "Rarely needed"]
    assert listed["Set up"][:3] == ["Agents", "Tool catalog", "Sources"]
    assert listed["Govern"] == ["Rules", "Applications", "Access tokens"]
    assert listed["Rarely needed"] == ["Agent tools", "Refresh tokens", "Access attempts", "Access logs"]
    assert menu_of(root, "/admin/tools_app/rule/") == listed


def test_a_section_with_nothing_permitted_is_left_out(staff):
    assert menu_of(staff("view_refusedcall", "add_group")) == {"Operate": ["Refusals"], "People": ["Groups"]}
    assert menu_of(staff(name="nobody")) == {}


def test_a_model_that_the_menu_does_not_know_stays_under_its_app(root, monkeypatch):
    monkeypatch.setitem(menu.SECTIONS, "People", ("auth.User",))

    listed = menu_of(root)

    assert listed["Agents and tools"] == ["Connections"]
    assert listed["Authentication and Authorization"] == ["Groups"]


def test_only_the_section_of_the_open_page_is_highlighted(root):
    page = root.get("/admin/tools_app/refusedcall/").text

    assert page.count("current-app") == page.count("app-operate module current-app") == 1


def test_an_apps_own_page_still_lists_its_models(root):
    [app] = root.get("/admin/auth/").context["app_list"]

    assert [model["name"] for model in app["models"]] == ["Groups", "Users"]
