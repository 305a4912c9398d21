"""The form of an agent's or a toolset's page, with the tools that were edited there. All is saved, or nothing."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.html import format_html

from tools_app import catalog
from tools_app.admin.agents.tool_list import agent_id_of
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.versioned import WriterForm
from tools_app.admin.tools.form import ToolForm
from tools_app.definition import plain_json
from tools_app.setup.writer import Writer


def tool_prefix(tool_id: str) -> str:
    return f"tool-{tool_id}"


class FormWithTools(WriterForm):
    # This holds {tool id: that tool's form, URL-encoded}. It is one field because Django limits how many fields a
    # request may have.
    tool_edits = forms.CharField(label="Tools", widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, editor: Editor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.editor = editor
        self.stored: Any = None
        if self.instance.pk:
            self.stored = self.instance
        self.tool_forms: dict[str, ToolForm] = {}
        self.saved_tools: list[Any] = []
        self.lock_fields()
        if self.stored:
            self.merge()

    def lock_fields(self) -> None:
        """Disable the controls that this user may not change."""

    def clean(self) -> dict[str, Any] | None:
        edits = _unpack(self.cleaned_data.get("tool_edits") or "{}")
        rows = {}
        if self.stored and edits:
            rows = {row.tool_id: row for row in self.stored.tools.select_for_update().order_by("pk")}
        for tool_id, data in edits.items():
            if tool_id not in rows and not catalog.can_be_given(tool_id, agent_id_of(self.instance)):
                self.add_error(None, f"The tool {tool_id[:64]!r} is no longer in the code. Save again to go on.")
                continue
            prefix = tool_prefix(tool_id)
            self.tool_forms[tool_id] = ToolForm(
                data,
                instance=rows.get(tool_id) or self.editor.model(tool_id=tool_id),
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

    def write(self, change: Writer) -> None:
        super().write(change)
        rows = [form.instance for form in self.tool_forms.values() if form.changes_the_row]
        for row in rows:
            setattr(row, row.OWNER, self.instance)
        self.saved_tools = change.save_tools(rows)


def _unpack(text: str) -> dict[str, QueryDict]:
    try:
        edits = plain_json.loads(text)
    except ValueError:
        edits = None
    if isinstance(edits, dict) and plain_json.is_plain(edits) and all(isinstance(it, str) for it in edits.values()):
        return {tool_id: QueryDict(encoded) for tool_id, encoded in edits.items()}
    raise ValidationError("The changes to the tools could not be read, so nothing was saved. Load the page again.")
