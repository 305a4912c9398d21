"""Saving a page after a colleague has saved the same row.

The page carries a digest of each field as it was shown. So a field that its sender left alone takes what is stored
now, and only one that both of them changed is a clash.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.utils.text import Truncator

from tools_app.admin.common.forms import ModelForm, digest, refuse_ambiguous_numbers, with_plain_newlines
from tools_app.models.fields import User
from tools_app.setup.writer import Invalid, NotPermitted, Writer

Entry = bool | str | list[str]  # A field's value, as a browser sends it.


@dataclass(frozen=True)
class FieldGroup:
    """Fields that change together."""

    names: tuple[str, ...]
    unseen: object = None  # What is stored for them that their controls don't show.
    words: str = ""  # What is stored, where the first control doesn't say it.


def stamp(name: str, entries: list[Entry], unseen: object = None) -> str:
    if unseen:
        return f"{name}:{digest(entries)}:{digest(unseen)}"
    return f"{name}:{digest(entries)}:"


class VersionedForm(ModelForm):
    """A form that writes only what its user changed. If a colleague changed the same field, it warns once."""

    version = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.clashes: list[FieldGroup] = []
        self.adopted: list[FieldGroup] = []  # These parts were changed by a colleague, and not on this page.
        self._untouched: set[str] = set()  # These fields were sent as they are stored.

    def merge(self, *special: FieldGroup) -> None:
        """Compare what was sent with what is stored now.

        Call it once the fields and their initial values are in place. Each visible field that is in none of the
        `special` parts is a part by itself.
        """
        grouped = {name for part in special for name in part.names}
        alone = []
        for name, field in self.fields.items():
            widget = field.widget
            if isinstance(widget, RelatedFieldWidgetWrapper):  # It only adds the admin's buttons to the real one.
                widget = widget.widget
            # After Back, a browser would put the old entries into a page that carries the new digests.
            widget.attrs["autocomplete"] = "off"
            if not (name in grouped or widget.is_hidden or isinstance(widget, forms.MultiWidget)):
                alone.append(FieldGroup((name,)))
        stamps = {part: stamp(part.names[0], self._stored(part), part.unseen) for part in (*alone, *special)}
        self.initial["version"] = " ".join(it for part, it in stamps.items() if not self._is_locked(part))
        if not self.is_bound:
            return
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        self.data = data
        key = self.add_prefix("version")
        shown = {it.partition(":")[0]: it for it in " ".join(data.getlist(key)).split()}
        for part, now in stamps.items():
            then = shown.get(part.names[0], "")
            if then != now:
                self._settle(part, then, is_dated=bool(shown))
            for name, stored in zip(part.names, self._stored(part), strict=True):
                if self._entry(name, self[name].data) == stored:
                    self._untouched.add(name)
        data[key] = self.initial["version"]

    @cached_property
    def changed_data(self) -> list[str]:
        """Django would count a stored text as changed if it ends in a space, for example."""
        return [name for name in super().changed_data if name not in self._untouched]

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
            elif entry is True:
                data[self.add_prefix(name)] = "on"
            else:
                data.setlist(self.add_prefix(name), _listed(entry))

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
        if value is None:
            return ""
        text = with_plain_newlines(str(value))
        if isinstance(field.widget, forms.TextInput):
            return text.replace("\n", "")  # A browser drops the line breaks from a control of one line.
        return text

    def as_stored(self, part: FieldGroup) -> str:
        """A sentence that says what the part holds now."""
        field = self[part.names[0]]
        return f"{field.label} is now {part.words or _in_words(field.field, self._stored(part)[0])}."

    def clean(self) -> dict[str, Any] | None:
        refuse_ambiguous_numbers(self)
        for field in self.instance._meta.concrete_fields:
            if field.name in self._untouched and field.name in self.cleaned_data and not field.is_relation:
                self.cleaned_data[field.name] = getattr(self.instance, field.name)  # Cleaning may have tidied it.
        if self.clashes:
            theirs = " ".join(map(self.as_stored, self.clashes))
            self.add_error(
                None,
                f"Somebody changed this after you opened the page, so nothing was saved. {theirs} "
                "Save again to replace that with yours. Their other changes stay.",
            )
        return super().clean()


class WriterForm(VersionedForm):
    """Asks the writer whether it would save the row, and shows its refusal as the form's error.

    `refused` is why the writer has turned down these same entries, although it had found nothing wrong beforehand.
    """

    def __init__(self, *args: Any, user: User, refused: str = "", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user = user
        self._refused = refused

    def full_clean(self) -> None:
        super().full_clean()  # Only now does the instance hold what was entered.
        if not self.is_bound or self.errors:
            return
        if self._refused:
            self.add_error(None, f"Nothing was saved. {self._refused}")
            return
        self.complete_the_row()
        try:
            self.check(Writer(self.user))
        except NotPermitted as refusal:
            self.add_error(None, refusal.detail)
        except Invalid as refusal:
            for name, problem in refusal.problems.items():
                self.add_problem(name, problem)

    def complete_the_row(self) -> None:
        """Put into the instance what Django doesn't."""

    def add_problem(self, name: str, problem: str) -> None:
        if name in self.fields:
            self.add_error(name, problem)
        else:
            self.add_error(None, problem)

    def check(self, checker: Writer) -> None:
        checker.check(self.instance, **self._relations())

    def write(self, change: Writer) -> None:
        change.save(self.instance, **self._relations())

    def _relations(self) -> dict[str, Any]:
        names = [field.name for field in self.instance._meta.many_to_many]
        return {name: self.cleaned_data[name] for name in names if name in self.cleaned_data}


def _in_words(field: forms.Field, entry: Entry) -> str:
    if entry is True:
        return "on"
    if entry is False:
        return "off"
    labels = {str(key): str(label) for key, label in getattr(field, "choices", ()) if key != ""}
    text = ", ".join(labels.get(it, it) for it in _listed(entry))
    if not text:
        return "empty"
    return f"“{Truncator(text).chars(500)}”"


def _listed(entry: str | list[str]) -> list[str]:
    if isinstance(entry, list):
        return entry
    return [entry]
