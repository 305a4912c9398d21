from typing import Any

from django import forms

from tools_app.admin.common.forms import NamesField
from tools_app.admin.common.versioned import WriterForm
from tools_app.agents import webhooks
from tools_app.models.webhook import Event


class WebhookForm(WriterForm):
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

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.update({name: ", ".join(getattr(self.instance, name)) for name in ("agents", "tools")})
        if self.instance._state.adding:
            self.initial["events"] = [Event.AWAITING_APPROVAL]
        else:
            self.merge()
