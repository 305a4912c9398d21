"""The form of an agent's page."""

from typing import Any

from tools_app.admin.agents.tools_form import FormWithTools
from tools_app.admin.common.forms import TextField, text_area
from tools_app.models.agent import MODEL_FIELDS
from tools_app.setup import use_variable


class AgentForm(FormWithTools):
    class Meta:
        field_classes = {"description": TextField, "instructions": TextField}
        widgets = {"description": text_area(), "instructions": text_area(5)}

    def lock_fields(self) -> None:
        if use_variable.may_use_variables(self.user):
            return
        locked = {"model_key"}
        if not use_variable.may_change_model(self.user, has_key=bool(self.instance.model_key_id)):
            locked.update(MODEL_FIELDS)
        for name in self.fields.keys() & locked:
            self.fields[name].disabled = True
        key = self.fields.get("model_key")
        if key:
            key.help_text = f"Choosing a key, or changing a model that has one, needs {use_variable.IN_WORDS}."

    def _check_where_the_key_goes(self) -> None:
        """A key must not go to an address that the person who chose it never saw."""
        theirs = [part for part in self.adopted if part.names[0] in MODEL_FIELDS]
        if theirs and "model_key" in self.changed_data:
            changed = " ".join(map(self.as_stored, theirs))
            self.add_error(None, f"Somebody changed the model meanwhile. {changed} Save again to give it this key.")

    def clean(self) -> dict[str, Any] | None:
        self._check_where_the_key_goes()
        return super().clean()
