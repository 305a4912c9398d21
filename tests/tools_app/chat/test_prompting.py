"""Providers refuse a whole history for one part that they don't like."""

from tools_app.chat.content import Content, Echo, Step, Text
from tools_app.chat.model import attachments, prompting


def given(step):
    said = Content(role="assistant", steps=[step])
    history = prompting.history([said], attachments.Reader(), refused=(), is_shortened=False, aliases={})
    return [part for message in history for part in message.parts]


def test_text_that_was_cut_off_does_not_name_an_item_whose_reasoning_is_left_out():
    thought = Text(type="reasoning", text="Hm", echo=Echo(id="rs_1", provider_name="openai"))
    words = Text(type="text", text="So", echo=Echo(id="msg_1", provider_name="openai"))

    assert [(part.content, part.id) for part in given(Step(parts=[thought, words], is_whole=False))] == [("So", None)]


def test_blank_text_is_left_out():
    assert given(Step(parts=[Text(type="text", text="\n\n")])) == []
