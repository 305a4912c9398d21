"""A source's settings. `setup.sources.checking` has the rules."""

from typing import Any

from django import forms
from django.core.exceptions import ImproperlyConfigured, ValidationError

from tools_app.admin.common.forms import TextField, text_area
from tools_app.admin.common.versioned import FieldGroup, WriterForm
from tools_app.admin.sources import document, headers
from tools_app.definition.providers import PRESETS
from tools_app.models import Source, StoredFile
from tools_app.models.source import Auth, SourceKind
from tools_app.setup import use_variable
from tools_app.setup.sources.settings import is_needed
from tools_app.setup.writer import Writer
from tools_app.sources import KINDS, programs
from tools_app.sources.base import MAX_DOCUMENT_BYTES


def program_names() -> list[str]:
    try:
        return list(programs.allowed())
    except ImproperlyConfigured:  # A system check tells the operator.
        return []


class SourceForm(WriterForm):
    """With `is_trial`, an HTTP API needs no address yet, since its document may propose one."""

    document_file = forms.Field(
        label="Or a file",
        required=False,
        widget=forms.FileInput({"accept": ".json,.yaml,.yml,.txt"}),
        help_text=f"JSON or YAML, up to {MAX_DOCUMENT_BYTES // 10**6} MB.",
    )
    headers = TextField(
        required=False, help_text=headers.HELP, widget=text_area(3, placeholder=headers.EXAMPLE, spellcheck="false")
    )
    upload = forms.CharField(label="File", widget=forms.HiddenInput, required=False)  # The id of the stored file.

    class Meta:
        field_classes = {"allowed_origins": TextField, "scopes": TextField}
        widgets = {"allowed_origins": text_area(), "scopes": text_area(1)}
        labels = {"client_id": "Client id", "document": "The document's URL"}
        help_texts = {
            "url": "Where calls go, such as https://notes.example.com/mcp or https://tracker.example.com/api/v1.",
            "document": "Its OpenAPI or Swagger document, such as https://tracker.example.com/openapi.json.",
            "server": "Instead of an address, one of the programs that the operator has listed in EXULU_MCP_SERVERS.",
            "auth": "If you don't know, leave it and test the connection. The server will say what it wants.",
            "key": "The variable that holds it. If each user has their own, this is optional and only reads the tools.",
            "key_label": "Such as “Your Notes API token”.",
            "key_help_url": "The address of a page.",
            "key_prefix": "“Bearer ” ends with a space. A header such as X-Api-Key usually takes no text.",
            "client_secret": "The variable that holds it.",
            "timeout": "For one call.",
        }

    def __init__(self, *args: Any, reading: document.Reading, is_trial: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._reading = reading
        self._is_trial = is_trial
        self.file: StoredFile | None = None
        self.stored_file = "" if self.instance.fetches_its_document else self.instance.document
        if self.stored_file:
            self.initial["document"] = ""
        self.initial["headers"] = headers.as_text(self.instance)
        self.stored = None if self.instance._state.adding else Source.objects.filter(pk=self.instance.pk).first()
        fields: dict[str, Any] = self.fields
        if "kind" in fields:
            fields["kind"].choices = [each for each in SourceKind.choices if each[0] in KINDS]
        self._offer("server", "None: it has an address", [*program_names(), self.instance.server])
        self._offer("preset", "None of these", list(PRESETS))
        if "key_prefix" in fields:
            fields["key_prefix"].strip = False
        if not use_variable.may_use_variables(self.user):
            self._lock_the_credential()
        if self.stored:
            self.merge(*[FieldGroup((name,), self.stored_file) for name in self.fields if name == "document"])

    def _offer(self, name: str, blank: str, names: list[str]) -> None:
        field = self.fields.get(name)
        if field:
            choices = {"": blank} | {each: each for each in names if each}
            self.fields[name] = forms.ChoiceField(
                choices=list(choices.items()), required=False, label=field.label, help_text=field.help_text
            )

    def _lock_the_credential(self) -> None:
        """This only spares the person a refusal. The writer decides."""
        has_one = self.instance.has_credential
        for name, field in self.fields.items():
            if name in ("key", "client_secret") or (has_one and name not in ("timeout", "version", "upload")):
                field.disabled = True
        auth = self.fields.get("auth")
        if auth:
            auth.help_text = f"Choosing a sign-in, or changing a source that has one, needs {use_variable.IN_WORDS}."

    def clean_headers(self) -> dict[str, Any]:
        return headers.from_text(self.cleaned_data["headers"])

    def clean(self) -> dict[str, Any] | None:
        super().clean()
        entered = self.cleaned_data
        values = {
            name: entered.get(name, getattr(self.instance, name)) for name in ("kind", "server", "auth", "key_place")
        }
        edited = set(self.changed_data) - {"version", "timeout"}
        for name in self.fields if edited else ():
            if not is_needed(name, values):
                self.errors.pop(name, None)
                entered[name] = getattr(Source(), name, None)
        if values["kind"] == SourceKind.OPENAPI and "document" in entered:
            self._take_the_document()
        # A credential must not go to an address that the person who chose it never saw.
        theirs = [part for part in self.adopted if part.names != ("timeout",)]
        has_credential = Source(auth=values["auth"], headers=entered.get("headers") or {}).has_credential
        if theirs and edited and has_credential:
            changed = " ".join(map(self.as_stored, theirs))
            self.add_error(None, f"Somebody changed this source meanwhile. {changed} Save again to go on with that.")
        return entered

    def _take_the_document(self) -> None:
        """A new file takes the place of a URL, and a new URL that of the stored file."""
        entered = self.cleaned_data
        try:
            file_id = entered.get("upload")
            if file_id:
                self.file = document.uploaded(file_id, self.user)
                self.instance.new_document, entered["document"] = document.content_of(self.file), self.file.name
            if self._reading.problem:
                raise ValidationError(self._reading.problem)
        except ValidationError as error:
            self.add_error("document" if entered["document"] and not file_id else "document_file", error)
        else:
            entered["document"] = entered["document"] or self.stored_file

    @property
    def has_another_document(self) -> bool:
        return bool(self.file) or self.instance.document != (self.stored and self.stored.document)

    def _ask_for_an_address(self) -> None:
        """What the document proposes is put into the form, and is saved only once the person has seen it there."""
        proposed, data = document.Proposed(self._reading.suggested, self.instance), self.data.copy()  # type: ignore[attr-defined]
        values = {"url": proposed.url} | (proposed.sign_in if self.instance.auth == Auth.NONE else {})
        for name, value in values.items():
            data[name] = value
        self.data = data
        seen = "This is the address that the document gives. Check it and the sign-in, and save again."
        self.add_error("url", seen if proposed.url else "Enter the address that calls go to. The document gives none.")

    def add_problem(self, name: str, problem: str) -> None:
        if name == "url" and "server" not in self.fields and not self.instance.url:
            problem = "Enter the address."
        super().add_problem(name, problem)

    def check(self, checker: Writer) -> None:
        super().check(checker)
        if self.instance.kind == SourceKind.OPENAPI and not (self.instance.url or self._is_trial):
            self._ask_for_an_address()
