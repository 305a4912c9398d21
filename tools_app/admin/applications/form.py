"""The form for an application, together with its grants and its service user's groups."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError

from tools_app.admin.common.forms import text_area
from tools_app.admin.common.versioned import WriterForm
from tools_app.models import ApplicationGrant
from tools_app.people import applications
from tools_app.people.applications import ADDRESS_FIELDS, GRANT_FIELDS, Kind, kind_of
from tools_app.setup.writer import Writer


def _grant_field(name: str, **options: Any) -> Any:
    field: Any = ApplicationGrant._meta.get_field(name)
    return field.formfield(**options)


class ApplicationForm(WriterForm):
    kind = forms.ChoiceField(label="What it is", choices=Kind.choices, initial=Kind.BACKEND, widget=forms.RadioSelect)
    may_approve = _grant_field("may_approve")
    may_delegate = _grant_field("may_delegate")
    may_configure = _grant_field("may_configure")
    consent_return_url = _grant_field(
        "consent_return_url", assume_scheme="https", widget=forms.URLInput({"class": "vURLField"})
    )
    groups = forms.ModelMultipleChoiceField(
        Group.objects.order_by("name"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="When it calls as itself, it may use these groups' agents and has their permissions. "
        "It may put its own users into them, who get neither.",
    )

    class Meta:
        labels = {"redirect_uris": "Return addresses", "allowed_origins": "Browser origins"}
        widgets = {name: text_area() for name in ADDRESS_FIELDS}
        help_texts = {
            "redirect_uris": "Where people go back to after signing in, one a line.",
            "allowed_origins": "Where its pages are served from, such as https://chat.example.com or "
            "http://localhost:3000, one a line. Pages from there may call the API with a token.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.grant = getattr(self.instance, "exulu_grant", None) or ApplicationGrant()
        self.initial.update({name: getattr(self.grant, name) for name in GRANT_FIELDS})
        if self.instance.pk:
            del self.fields["kind"]
            self.initial["groups"] = applications.groups_of(self.instance)
        if "name" in self.fields:
            self.fields["name"].required = True
        if not self.user.has_perm("tools_app.change_applicationgrant"):
            self._lock(GRANT_FIELDS)
        if not applications.may_set_groups(self.user):
            self._lock(("groups",))
        if self.instance.pk:
            self.merge()

    def _lock(self, names: tuple[str, ...]) -> None:
        for name in names:
            self.fields[name].disabled = True

    def clean_consent_return_url(self) -> str:
        url = str(self.cleaned_data["consent_return_url"])
        ApplicationGrant._meta.get_field("consent_return_url").run_validators(url)
        return url

    def clean_name(self) -> str:
        """This also catches a form that is sent again after Back."""
        name = str(self.cleaned_data["name"])
        if self.instance.pk:
            kind = kind_of(self.instance)
        else:
            kind = str(self.data.get("kind"))
        if name != self.instance.name:
            problem = applications.name_problem(name, kind)
            if problem:
                raise ValidationError(problem)
        return name

    def clean_redirect_uris(self) -> str:
        if "redirect_uris" not in self.changed_data:
            return str(self.instance.redirect_uris)
        return applications.tidy_redirect_uris(self.cleaned_data["redirect_uris"])

    def clean_allowed_origins(self) -> str:
        if "allowed_origins" not in self.changed_data:
            return str(self.instance.allowed_origins)
        try:
            return applications.tidy_origins(self.cleaned_data["allowed_origins"])
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def clean(self) -> dict[str, Any] | None:
        kind = self.cleaned_data.get("kind")
        if kind:
            self.instance.client_type, self.instance.authorization_grant_type = kind.split()
            if kind != Kind.BACKEND and self.cleaned_data.get("groups"):
                self.add_error("groups", applications.ONLY_BACKENDS_HAVE_GROUPS)
        return super().clean()

    def add_error(self, field: str | None, error: Any) -> None:
        """The toolkit's model also checks fields that this form leaves out, and words its errors for programmers."""
        if not hasattr(error, "error_dict"):
            return super().add_error(field, error)
        for name, problems in error.error_dict.items():
            if name == "redirect_uris":
                super().add_error(name, applications.redirect_problem(self.instance) or problems)
            elif name != "allowed_origins":  # We have checked them, and the toolkit would refuse http://localhost.
                super().add_error(name if name in self.fields else None, problems)
        return None

    def write(self, change: Writer) -> None:
        super().write(change)
        change.grant(self.instance, {name: self.cleaned_data[name] for name in GRANT_FIELDS})
        if "groups" in self.changed_data and kind_of(self.instance) == Kind.BACKEND:
            change.put_in_groups(self.instance, self.cleaned_data["groups"])
