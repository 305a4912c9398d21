from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from tools_app.admin.common.versioned import VersionedForm
from tools_app.agents import webhooks
from tools_app.models import Webhook
from tools_app.models.fields import User
from tools_app.models.webhook import Event
from tools_app.setup import use_variable


class NamesField(forms.CharField):
    """Ids or patterns, with commas or spaces between them."""

    widget = forms.TextInput({"class": "vLargeTextField"})

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return list(dict.fromkeys(super().clean(value).replace(",", " ").split()))


class WebhookForm(VersionedForm):
    events = forms.MultipleChoiceField(label="Tell it when", choices=Event.choices, widget=forms.CheckboxSelectMultiple)
    agents = NamesField(label="Only for the agents", required=False, help_text="Ids, with commas. Empty means all.")
    tools = NamesField(
        label="Only for the tools", required=False, help_text="Ids, or patterns such as billing_*. Empty means all."
    )

    class Meta:
        widgets = {"url": forms.TextInput({"class": "vLargeTextField", "placeholder": "https://"})}
        help_texts = {
            "id": "Letters, digits, hyphens and underscores, such as ops-alerts. It can't be changed later.",
            "secret": f"A variable with a secret that the receiver has too. Slack needs none. {webhooks.SECRET_FORM}",
        }

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user, self.is_new = user, self.instance._state.adding
        self.initial["events"] = [Event.AWAITING_APPROVAL] if self.is_new else self.instance.events
        self.initial.update({name: ", ".join(getattr(self.instance, name)) for name in ("agents", "tools")})
        if not self.is_new:
            self.merge()

    def clean(self) -> dict[str, Any] | None:
        cleaned = super().clean()
        if self.errors:
            return cleaned
        new = Webhook(**{name: value for name, value in self.cleaned_data.items() if name != "version"})
        if not use_variable.may_save_webhook(self.user, None if self.is_new else self.instance, new):
            raise ValidationError(f"Choosing a webhook's address or secret needs {use_variable.IN_WORDS}.")
        if new.enabled or self.changed_data != ["enabled"]:  # One that is broken can always be switched off.
            for name, problem in webhooks.problems(new).items():
                self.add_error(name, problem)
        return cleaned
