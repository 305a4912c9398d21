"""An administrator lists and reads other people's conversations."""

import pytest
from pydantic import SecretStr

from tests.support.chat import Chat
from tests.support.model import Model, Use
from tests.support.waiting import wait_for
from tools_app import ToolContext
from tools_app.calls import decide
from tools_app.chat import conversations
from tools_app.models import Agent, Call, Conversation

pytestmark = pytest.mark.django_db(transaction=True)

LIST = "/admin/tools_app/conversation/"


@pytest.fixture
def model(support):
    with Model() as model:
        Agent.objects.update(model_provider="openai-compatible", model_name="scripted", model_base_url=model.url)
        yield model


@pytest.fixture
def reader(staff):
    return staff("view_call", "view_call_contents", name="una")


def page_of(conversation):
    return f"{LIST}{conversation.pk}/change/"


def record_of(call):
    return f"/admin/tools_app/call/{call.pk}/change/"


def test_it_is_read_as_text_with_stars_for_secrets_and_calls_as_they_stand(api, model, offer, reader):
    @offer(needs_approval=True)
    def unlock(password: SecretStr):
        return "Unlocked."

    model.script = [["Trying hunter2-secret.", Use("unlock", {"password": "hunter2-secret"})]]
    Chat(api).say("<b>Open</b> it with hunter2-secret")
    call = Call.objects.get()
    decide.approve(call, by=call.user)
    wait_for(lambda: Call.objects.get().is_final, what="the approved call to end")

    page, listed = reader.get(page_of(Conversation.objects.get())).text, reader.get(LIST).text

    for words in "&lt;b&gt;Open", "Trying", "Succeeded", "Unlocked.", "Tokens: 20 in, 5 out", record_of(call):
        assert words in page
    assert "&lt;b&gt;Open" in listed
    assert "hunter2" not in page + listed


def test_nothing_that_was_said_shows_without_the_permission(api, model, offer, staff):
    model.script = [Use(offer(lambda: "Done.", id="work").id)]
    Chat(api, id="my-divorce").say("About my divorce")
    auditor, address = staff("view_call"), page_of(Conversation.objects.get())

    listed, record = auditor.get(LIST).text, auditor.get(record_of(Call.objects.get())).text

    assert 'data-label="User">ada' in listed
    assert "divorce" not in listed + record
    assert address not in listed + record
    assert "No conversation matches" in auditor.get(LIST, {"q": "divorce"}).text
    assert auditor.get(address).status_code == 403
    outsider = staff("view_call_contents", name="olga")
    assert [outsider.get(each).status_code for each in (LIST, address)] == [403, 403]


def test_a_call_and_its_steps_link_to_their_message_until_it_is_deleted(api, model, offer, reader, monkeypatch):
    monkeypatch.setattr("tools_app.admin.calls.conversations.MESSAGES_PER_PAGE", 2)
    offer(lambda: "Done.", id="work")

    @offer(resumable=True)
    def plan(ctx: ToolContext):
        return ctx.step("work", {}).status

    chat, model.script = Chat(api), ["Good morning.", Use("plan")]
    chat.say("Hello")
    chat.say("Go")
    address, calls = page_of(Conversation.objects.get()), Call.objects.all()

    assert [f"{address}?page=2#message-3" in reader.get(record_of(call)).text for call in calls] == [True, True]
    page = reader.get(address, {"page": 2}).text
    assert ("Call of plan" in page, "Good morning." in page) == (True, False)

    conversations.delete(Conversation.objects.all())
    assert not any(address in reader.get(record_of(call)).text for call in calls)
    for gone in address, f"{LIST}x/change/":
        assert "There is no such conversation" in reader.get(gone, follow=True).text


def test_the_list_is_paged_by_last_change_and_narrowed(ada, rita, reader, monkeypatch):
    monkeypatch.setattr("tools_app.admin.calls.listing.PAGE", 1)
    older, newer = (Conversation.objects.create(user=user, agent_id="support", key="c") for user in (ada, rita))

    first = reader.get(LIST).context

    assert first["rows"] == [newer]
    assert reader.get(LIST, {"before": first["older"]}).context["rows"] == [older]
    assert reader.get(LIST, {"q": "ada"}).context["rows"] == [older]


def test_a_conversation_is_deleted_with_its_user_and_by_no_page_of_its_own(root, ada):
    conversation = Conversation.objects.create(user=ada, agent_id="support", key="c")

    assert root.post(f"{LIST}{conversation.pk}/delete/", {"post": "yes"}).status_code == 404
    root.post(f"/admin/auth/user/{ada.pk}/delete/", {"post": "yes"})

    assert not Conversation.objects.exists()


def test_the_erase_page_counts_conversations(root, ada):
    Conversation.objects.create(user=ada, agent_id="support", key="c")

    assert "1 conversation will be deleted" in root.get(f"/admin/tools_app/call/erase/{ada.pk}/").text
