"""The form of an agent's page, with the tools that were edited there. Either all of it is saved, or none."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.html import format_html

from tools_app import catalog
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import TextField, text_area
from tools_app.admin.common.versioned import WriterForm
from tools_app.admin.tools.form import ToolForm
from tools_app.agents import offering
from tools_app.definition import plain_json
from tools_app.models import Agent, AgentTool
from tools_app.models.agent import MODEL_FIELDS
from tools_app.setup import use_variable
from tools_app.setup.writer import Writer


def tool_prefix(tool_id: str) -> str:
    return f"tool-{tool_id}"


class AgentForm(WriterForm):
    # This holds {tool id: that tool's form, URL-encoded}. It is one field because Django limits how many fields a
    # request may have.
    tool_edits = forms.CharField(label="Tools", widget=forms.HiddenInput, required=False)

    class Meta:
        field_classes = {"description": TextField, "instructions": TextField}
        widgets = {"description": text_area(), "instructions": text_area(5)}

    def __init__(self, *args: Any, editor: Editor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.editor = editor
        self.stored: Agent | None = None
        if self.instance.pk:
            self.stored = self.instance
        self.tool_forms: dict[str, ToolForm] = {}
        self.saved_tools: list[AgentTool] = []
        if not use_variable.may_use_variables(editor.user):
            self._lock_the_key()
        if self.stored:
            self.merge()

    def _lock_the_key(self) -> None:
        locked = {"model_key"}
        if not use_variable.may_change_model(self.user, has_key=bool(self.instance.model_key_id)):
            locked.update(MODEL_FIELDS)
        for name in self.fields.keys() & locked:
            self.fields[name].disabled = True
        key = self.fields.get("model_key")
        if key:
            key.help_text = f"Choosing a key, or changing a model that has one, needs {use_variable.IN_WORDS}."

    def _check_where_the_key_goes(self) -> None:
        """A key must not go to an address that the person who chose it never saw."""
        theirs = [part for part in self.adopted if part.names[0] in MODEL_FIELDS]
        if theirs and "model_key" in self.changed_data:
            changed = " ".join(map(self.as_stored, theirs))
            self.add_error(None, f"Somebody changed the model meanwhile. {changed} Save again to give it this key.")

    def clean(self) -> dict[str, Any] | None:
        self._check_where_the_key_goes()
        edits = _unpack(self.cleaned_data.get("tool_edits") or "{}")
        rows = {}
        if self.stored and edits:
            rows = {row.tool_id: row for row in self.stored.tools.select_for_update().order_by("pk")}
        for tool_id, data in edits.items():
            if tool_id not in rows and not catalog.can_be_given(tool_id, self.instance.pk):
                self.add_error(None, f"The tool {tool_id[:64]!r} is no longer in the code. Save again to go on.")
                continue
            prefix = tool_prefix(tool_id)
            self.tool_forms[tool_id] = ToolForm(
                data,
                instance=rows.get(tool_id) or AgentTool(tool_id=tool_id),
                prefix=prefix,
                user=self.user,
                editor=self.editor,
                switch_only=f"{prefix}-approval" not in data,  # The tool's settings were never opened.
            )
        wrong = {tool_id: form for tool_id, form in self.tool_forms.items() if form.errors}
        for tool_id, form in wrong.items():
            link = format_html('<a href="#switch-{}">{}</a>', tool_id, form.tool.name if form.tool else tool_id)
            why = (
                " ".join(map(str, form.non_field_errors())) or "Nothing was saved, because a setting needs correcting."
            )
            self.add_error(None, format_html("{}, under Tools: {}", link, why))
        return super().clean()

    def check(self, checker: Writer) -> None:
        super().check(checker)
        rows = [form.instance for form in self.tool_forms.values()]
        for row in rows:
            row.agent_id = self.instance.pk
        clash = offering.clash([row for row in rows if row.alias])
        if clash:
            self.add_error(None, clash[1])

    def write(self, change: Writer) -> None:
        super().write(change)
        rows = [form.instance for form in self.tool_forms.values() if form.changes_the_row]
        for row in rows:
            row.agent = self.instance
        self.saved_tools = change.save_tools(rows)


def _unpack(text: str) -> dict[str, QueryDict]:
    try:
        edits = plain_json.loads(text)
    except ValueError:
        edits = None
    if isinstance(edits, dict) and plain_json.is_plain(edits) and all(isinstance(it, str) for it in edits.values()):
        return {tool_id: QueryDict(encoded) for tool_id, encoded in edits.items()}
    raise ValidationError("The changes to the tools could not be read, so nothing was saved. Load the page again.")
