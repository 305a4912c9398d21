"""Saving a page after a colleague has saved the same row.

The page carries a digest of each field as it was shown. So a field that its sender left alone takes what is stored
now, and only one that both of them changed is a clash.
"""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.text import Truncator

from tools_app.admin.common.forms import ModelForm, digest, with_plain_newlines

Entry = bool | str | list[str]  # A field's value, as a browser sends it.


@dataclass(frozen=True)
class FieldGroup:
    """Fields that change together."""

    names: tuple[str, ...]
    unseen: object = None  # What is stored for them that their controls don't show.
    words: str = ""  # What is stored, where the first control doesn't say it.


def stamp(name: str, entries: list[Entry], unseen: object = None) -> str:
    return f"{name}:{digest(entries)}:{digest(unseen) if unseen else ''}"


class VersionedForm(ModelForm):
    """A form that writes only what its user changed. If a colleague changed the same field, it warns once."""

    version = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.clashes: list[FieldGroup] = []
        self.adopted: list[FieldGroup] = []  # These parts were changed by a colleague, and not on this page.

    def merge(self, *special: FieldGroup) -> None:
        """Compare what was sent with what is stored now.

        Call it once the fields and their initial values are in place. Each visible field that is in none of the
        `special` parts is a part by itself.
        """
        grouped = {name for part in special for name in part.names}
        alone = [
            FieldGroup((name,)) for name, it in self.fields.items() if name not in grouped and not it.widget.is_hidden
        ]
        for each in self.fields.values():
            # After Back, a browser would put the old entries into a page that carries the new digests.
            each.widget.attrs["autocomplete"] = "off"
        stamps = {part: stamp(part.names[0], self._stored(part), part.unseen) for part in (*alone, *special)}
        self.initial["version"] = " ".join(it for part, it in stamps.items() if not self._is_locked(part))
        if not self.is_bound:
            return
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        self.data, key = data, self.add_prefix("version")
        shown = {it.partition(":")[0]: it for it in " ".join(data.getlist(key)).split()}
        for part, now in stamps.items():
            then = shown.get(part.names[0], "")
            if then != now:
                self._settle(part, then, is_dated=bool(shown))
        data[key] = self.initial["version"]

    def _settle(self, part: FieldGroup, then: str, *, is_dated: bool) -> None:
        sent = [self._entry(name, self[name].data) for name in part.names]
        if then:
            is_untouched = then.startswith(stamp(part.names[0], sent))
        else:  # The page had no such control.
            is_absent = not any(self.add_prefix(name) in self.data for name in part.names)
            is_untouched = is_absent and (is_dated or self._is_locked(part))
        if is_untouched:
            self._adopt(part)
        elif sent != self._stored(part) and (then or not self._is_locked(part)):
            self.clashes.append(part)

    def _adopt(self, part: FieldGroup) -> None:
        data: Any = self.data
        self.adopted.append(part)
        for name, entry in zip(part.names, self._stored(part), strict=True):
            if entry is False:
                data.pop(self.add_prefix(name), None)
            else:
                data.setlist(self.add_prefix(name), ["on"] if entry is True else _listed(entry))

    def _is_locked(self, part: FieldGroup) -> bool:
        return self.fields[part.names[0]].disabled

    def _stored(self, part: FieldGroup) -> list[Entry]:
        return [self._entry(name, self.get_initial_for_field(self.fields[name], name)) for name in part.names]

    def _entry(self, name: str, value: Any) -> Entry:
        field = self.fields[name]
        if isinstance(field, forms.BooleanField):
            return bool(value)
        if isinstance(field, forms.ModelMultipleChoiceField | forms.MultipleChoiceField):
            return sorted(map(str, field.prepare_value(value or [])))
        return "" if value is None else with_plain_newlines(str(value))

    def as_stored(self, part: FieldGroup) -> str:
        """A sentence that says what the part holds now."""
        field, entry = self[part.names[0]], self._stored(part)[0]
        if isinstance(entry, bool):
            words = "on" if entry else "off"
        else:
            labels = {str(key): str(label) for key, label in getattr(field.field, "choices", ()) if key != ""}
            text = ", ".join(labels.get(it, it) for it in _listed(entry))
            words = f"“{Truncator(text).chars(500)}”" if text else "empty"
        return f"{field.label} is now {part.words or words}."

    def clean(self) -> dict[str, Any] | None:
        if self.clashes:
            theirs = " ".join(map(self.as_stored, self.clashes))
            self.add_error(
                None,
                f"Somebody changed this after you opened the page, so nothing was saved. {theirs} "
                "Save again to replace that with yours. Their other changes stay.",
            )
        return super().clean()


def _listed(entry: str | list[str]) -> list[str]:
    return entry if isinstance(entry, list) else [entry]
