from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from tools_app.admin.common.forms import TextField, text_area, with_plain_newlines
from tools_app.admin.common.versioned import FieldGroup, WriterForm
from tools_app.models.changes import Kind
from tools_app.setup import writer


class WriteOnlyTextarea(forms.Textarea):
    def format_value(self, value: object) -> None:
        return None


class VariableForm(WriterForm):
    # Not named `value`: the admin would show a read-only field of that name by decrypting `Variable.value`.
    new_value = TextField(
        label="Value", required=False, strip=False, widget=text_area(autocomplete="off", spellcheck="false")
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        row = self.instance
        self.was_secret, self.was_plain = bool(row.pk and row.secret), bool(row.pk and not row.secret)
        self.initial["new_value"] = with_plain_newlines(row.plain_value)
        self.value_to_store: str | None = None
        if row.pk:
            self.merge(FieldGroup(("new_value",), row.ciphertext, "a new secret" if row.secret else ""))
        field = self.fields["new_value"]
        if self.was_secret and row.has_value:
            field.help_text = "Leave it empty to keep the secret."
        if self.was_secret or (self.is_bound and self["secret"].data):
            field.widget = WriteOnlyTextarea(field.widget.attrs)

    def clean(self) -> dict[str, Any] | None:
        if "new_value" in self.cleaned_data:
            try:
                self.value_to_store = self._value_to_store(self.cleaned_data["new_value"], self.cleaned_data["secret"])
            except ValidationError as error:
                self.add_error("new_value", error)
        return super().clean()

    def full_clean(self) -> None:
        super().full_clean()
        is_hidden = isinstance(self.fields["new_value"].widget, WriteOnlyTextarea)
        if self.errors and is_hidden and self.cleaned_data.get("new_value"):
            self.add_error("new_value", "Enter the value again: a secret is never sent back to the browser.")

    def complete_the_row(self) -> None:
        if self.value_to_store is not None:
            self.instance.value = self.value_to_store  # Only now, because it depends on the instance's `secret`.

    def write(self, change: writer.Writer) -> None:
        if self.value_to_store is None or self.instance._state.adding:
            super().write(change)
            return
        with writer.change(self.user, Kind.NEW_VALUE) as new_value:  # The history can't show it as a difference.
            super().write(new_value)

    def _value_to_store(self, entered: str, secret: bool) -> str | None:
        """The new value for the variable, or None to keep the stored one."""
        if self.was_plain and (entered == self.initial["new_value"] or (secret and not entered)):
            if secret:
                return str(self.instance.plain_value)
            return None
        if self.was_secret and not entered:
            if secret:
                return None
            raise ValidationError("Enter a new value. A secret is never revealed, so it can't become a plain value.")
        if secret and not entered.strip():
            raise ValidationError("Enter the secret.")
        line = entered.rstrip("\n")
        if "\n" in line:
            return entered
        return line  # A pasted key often brings its line's end along.
