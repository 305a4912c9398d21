"""Parts of every form."""

import hashlib
import re
from typing import TYPE_CHECKING, Any

from django import forms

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


def text_area(rows: int = 2, **attrs: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "exulu-text", **attrs})


def digest(*state: object) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]
