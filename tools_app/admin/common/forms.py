"""Parts of every form."""

import hashlib
import re
from typing import TYPE_CHECKING, Any

from django import forms

from tools_app.agents.rules import slips

if TYPE_CHECKING:
    ModelForm = forms.ModelForm[Any]
else:
    ModelForm = forms.ModelForm


def with_plain_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


class TextField(forms.CharField):
    """A browser sends each line break as CRLF, whatever was typed or shown."""

    def to_python(self, value: Any) -> str:
        return with_plain_newlines(super().to_python(value) or "")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(initial), data)


class NamesField(forms.CharField):
    """Ids or patterns, with commas or spaces between them."""

    widget = forms.TextInput({"class": "vLargeTextField"})

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, list):
            return ", ".join(value)
        return value

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(super().clean(value).replace(",", " ").split()))


def refuse_ambiguous_numbers(form: forms.BaseForm) -> None:
    """Django reads 1.000 as the whole number 1, and many people mean a thousand by it."""
    for name, field in form.fields.items():
        if isinstance(field, forms.IntegerField) and name in form.cleaned_data:
            slip = slips.in_a_number(str(form[name].data).strip())
            if slip:
                form.add_error(name, slip)


def text_area(rows: int = 2, **attrs: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "exulu-text", **attrs})


def digest(*state: object) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]
