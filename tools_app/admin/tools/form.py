"""One tool's switch, settings and policy on one agent. Every page that changes them uses this form."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.functional import cached_property
from django.utils.text import Truncator
from oauth2_provider.models import get_application_model

from tools_app import catalog
from tools_app.admin.common.editor import Editor
from tools_app.admin.common.forms import TextField, digest, text_area
from tools_app.admin.common.versioned import FieldGroup, WriterForm, stamp
from tools_app.admin.rules import picking
from tools_app.admin.tools import described, result
from tools_app.admin.tools.fixed import FixedInputs, Row
from tools_app.admin.tools.from_user import FromUser
from tools_app.admin.tools.params import Setting
from tools_app.agents import from_user, settings, shaping
from tools_app.agents.rules import sentences, tokens
from tools_app.definition import fixed_inputs, plain_json
from tools_app.definition.tool import ExuluTool
from tools_app.models import AgentTool, Policy
from tools_app.models.agent_tool import Period, plain_fields
from tools_app.setup import use_variable
from tools_app.setup.history import versions

_PLAIN_FIELDS = [field.name for field in plain_fields() if field.name != "enabled"]
_PLACED_FIELDS = ("approval", "reviewer_group", "alias", "description", "hidden")  # The templates name these.
_QUOTA_FIELDS = ("quota_calls", "quota_per")


def switch_version(row: AgentTool) -> str:
    """The version of just the switch, for a line on the agent's page. Settings are fetched with their own."""
    return stamp("enabled", [row.enabled])


def _state(row: AgentTool) -> str:
    return digest(versions.of_row(row))


def declared_policy(tool: ExuluTool | None) -> str:
    if tool is None:
        return str(Policy.DEFAULT.label)
    if callable(tool.needs_approval):
        return "Depends on the call"
    return str({False: Policy.NEVER, True: Policy.USER, "reviewer": Policy.REVIEWER}[tool.needs_approval].label)


def _form_field(field: Any, **options: Any) -> forms.Field | None:
    if isinstance(field, models.TextField):
        options |= {"form_class": TextField, "widget": text_area()}
    return field.formfield(**options)  # type: ignore[no-any-return]


class ToolForm(WriterForm):
    """With `switch_only`, the form has only the switch, and leaves the rest of the row as it is stored."""

    groups = forms.TypedMultipleChoiceField(
        label="Only for the groups",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Nobody else sees the tool, except superusers. With none ticked, it is for all the agent's users.",
    )

    editable = forms.MultipleChoiceField(
        label="An approver may correct",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="The call is then checked again, and others who had approved it are asked again.",
    )

    class Meta:
        model = AgentTool
        fields = ("enabled", *_PLAIN_FIELDS, "editable", "groups", *_QUOTA_FIELDS)
        formfield_callback = _form_field
        labels = {"description": "Description for the model", "quota_calls": "Quota for each user"}
        help_texts = {"quota_calls": "How many calls each user may make. Empty means no limit."}

    def __init__(self, *args: Any, editor: Editor, switch_only: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.tool = catalog.find(self.instance.tool_id)
        self.switch_only = switch_only
        self.may_change = editor.may_change(self.instance)
        self.may_configure = self.may_change and use_variable.may_configure(editor.user, self.tool)
        self.may_add_variable = editor.user.has_perm("tools_app.add_variable")
        self._stored_state = _state(self.instance)
        self.settings: list[Setting] = []
        self.fixed: FixedInputs | None = None
        self.from_user = FromUser(None, [], {})
        self._described: dict[str, forms.Field] = {}
        for name in self.Meta.fields:
            self.fields[name].disabled = not self.may_change
        if switch_only:
            for name in self.Meta.fields[1:]:
                del self.fields[name]
            self.merge()
            return
        self._describe_policy(editor)
        self._describe_limits(editor)
        self._describe_rules(editor)
        self._add_settings(editor)
        self._add_fixed_inputs()
        self._add_from_user()
        self._add_result(editor)
        self._add_input_descriptions()
        quota = FieldGroup(_QUOTA_FIELDS, words=self.instance.quota_in_words or "unlimited")
        self.merge(*map(self._part, self.settings), quota)

    def _part(self, setting: Setting) -> FieldGroup:
        """The setting as a part of the form.

        Its version includes the param's type. If a deployment changes that, the old control would store a value that
        nobody entered.
        """
        names = tuple(name for name in (setting.name, setting.box_name) if name in self.fields)
        words = ""
        if not setting.is_stored and setting.default_text:
            words = "the default"
        elif not setting.is_stored:
            words = "unset"
        return FieldGroup(names, (setting.param.type, setting.misfit), words)

    def _describe_policy(self, editor: Editor) -> None:
        fields: dict[str, Any] = self.fields
        fields["reviewer_group"].choices = [("", "No group"), *editor.groups]
        if self.tool:
            labels = dict(Policy.choices)
            default = "By default" if self.tool.source else Policy.DEFAULT.label
            labels[Policy.DEFAULT] = f"{default}: {declared_policy(self.tool).lower()}"
            fields["approval"].choices = list(labels.items())
            fields["description"].widget.attrs["placeholder"] = self.tool.description
            if self.tool.source:
                fields["description"].help_text = "What the model reads. Empty keeps the source's description."

    def _describe_limits(self, editor: Editor) -> None:
        """A deleted group stays ticked. If it vanished from the form, the next save could open the tool to all."""
        fields: dict[str, Any] = self.fields
        deleted = set(self.instance.groups) - dict(editor.groups).keys()
        fields["groups"].choices = [*editor.groups, *((key, "A deleted group") for key in sorted(deleted))]
        fields["quota_calls"].widget.attrs["min"] = 1
        fields["quota_per"].choices = Period.choices
        fields["quota_per"].widget.attrs["aria-label"] = "The quota's period"

    def _describe_rules(self, editor: Editor) -> None:
        row = self.instance
        covering = [rule for rule in editor.rules if rule.covers(row.agent_id, row.tool_id)]
        self.rules = [(rule, sentences.in_words(rule)) for rule in covering]
        self.may_view_rules = editor.may_view_rules
        self.may_add_rule = editor.user.has_perm("tools_app.add_rule")
        names = list(row.editable)
        if self.tool:
            offered = (".".join(path) for path in picking.inputs_of([self.tool]) if tokens.ITEM not in path)
            names += [name for name in offered if not fixed_inputs.why_not_editable(self.tool, name, row.all_fixed)]
        fields: dict[str, Any] = self.fields
        fields["editable"].choices = [(name, name) for name in dict.fromkeys(names)]

    def clean_editable(self) -> list[str]:
        """Those that were stored keep their order, so that an untouched form changes nothing."""
        ticked = self.cleaned_data["editable"]
        return list(dict.fromkeys([*(name for name in self.instance.editable if name in ticked), *ticked]))

    def clean_groups(self) -> list[int]:
        return sorted(set(self.cleaned_data["groups"]))

    def clean_quota_per(self) -> str:
        return str(self.cleaned_data["quota_per"] or self.instance.quota_per)

    def _add_settings(self, editor: Editor) -> None:
        if self.tool is None:
            return
        for param in self.tool.config:
            setting = Setting(param, self.instance, editor.variables)
            self.settings.append(setting)
            self.fields.update(setting.fields(locked=not self.may_configure))
            self.fields[setting.name].help_text = param.description
            box = self.fields.get(setting.box_name)
            if box:
                box.widget.attrs["aria-describedby"] = f"{self[setting.name].auto_id}_label"

    def _add_fixed_inputs(self) -> None:
        if not (self.instance.fixed or (self.tool and self.tool.json_schema.get("properties"))):
            return
        self.fixed = FixedInputs(self.tool, self.instance.fixed)
        fields = self.fixed.fields()
        self.fields.update(fields)
        self._fixed_names = set(fields)
        for field in fields.values():
            field.disabled = not self.may_configure

    def _add_input_descriptions(self) -> None:
        self.fields["alias"].widget.attrs["placeholder"] = self.instance.tool_id
        self.definition = self.tool and described.definition(self.tool, self.instance)
        self._described = described.fields(self.tool, self.instance.input_descriptions)
        self.fields.update(self._described)
        for field in self._described.values():
            field.disabled = not self.may_change

    def _store_fixed_inputs(self, inputs: FixedInputs) -> None:
        fixed, errors = inputs.read(self.cleaned_data)
        if self.tool and not errors:
            problems = fixed_inputs.problems(self.tool, fixed)
        else:
            problems = {}
        placed = [
            (inputs.field_of(name, self.cleaned_data), ValidationError(f"{name}: {problem}"))
            for name, problem in problems.items()
        ]
        for name, error in (*errors.items(), *placed):
            self.add_error(name, error)
        if not (errors or problems):
            self.instance.fixed = fixed

    def _add_from_user(self) -> None:
        names = []
        if self.fixed:
            names = [row.name for row in self.fixed.rows]
        self.from_user = FromUser(self.tool, names, self.instance.from_user)
        for name, field in self.from_user.fields().items():
            field.disabled = not self.may_configure
            self.fields[name] = field

    def _store_from_user(self) -> None:
        self.instance.from_user = self.from_user.read(self.cleaned_data)
        if self.tool:
            for name, problem in from_user.problems(self.tool, self.instance).items():
                self.add_error(self.from_user.field_names[name], problem)

    def _add_result(self, editor: Editor) -> None:
        self.may_preview_results = editor.user.has_perms(["tools_app.view_call", "tools_app.view_call_contents"])
        for name, field in result.fields(self.instance.result).items():
            field.disabled = not self.may_change
            self.fields[name] = field

    def _store_result(self) -> None:
        setting = result.read(self.instance.result, self.cleaned_data, self.changed_data)
        problems = shaping.problems(setting)
        for key, problem in problems.items():
            self.add_error(result.NAMES.get(key), problem)
        if not problems:
            self.instance.result = setting

    def clean(self) -> dict[str, Any] | None:
        if not self.may_change:
            raise ValidationError("You don't have the permission to change this tool.")
        for setting in self.settings:
            if self.may_configure and setting.name in self.cleaned_data:
                try:
                    setting.store(self.cleaned_data)
                except ValidationError as error:
                    self.add_error(setting.name, error)
        if self.tool and self.may_configure and self.settings and self.cleaned_data.get("enabled"):
            self._check_settings_together(self.tool)
        # If they were left alone they aren't judged, so a tool that has outgrown them can still be switched off.
        if self.fixed and self._fixed_names.intersection(self.changed_data):
            self._store_fixed_inputs(self.fixed)
        if set(self.from_user.field_names.values()).intersection(self.changed_data):
            self._store_from_user()
        if self._described.keys() & self.changed_data:
            self.instance.input_descriptions = described.read(self.cleaned_data)
        if set(result.NAMES.values()).intersection(self.changed_data):
            self._store_result()
        return super().clean()

    def _check_settings_together(self, tool: ExuluTool) -> None:
        needed = settings.needed_by_others(tool, self.instance)
        for setting in self.settings:
            if setting.param in needed and setting.name not in self.errors:
                why = " and ".join(f"{name} is {value}" for name, value in (setting.param.required_when or {}).items())
                self.add_error(setting.name, f"This is required while {why}.")

    @property
    def changes_the_row(self) -> bool:
        """Whether saving would change the row. The form must be valid."""
        return _state(self.instance) != self._stored_state

    def setting_fields(self) -> Iterator[tuple[Setting, forms.BoundField, forms.BoundField | None]]:
        for setting in self.settings:
            box = None
            if setting.box_name in self.fields:
                box = self[setting.box_name]
            yield setting, self[setting.name], box

    def fixed_fields(self) -> list[tuple[Row, forms.BoundField, str]]:
        """Each with what is wrong with its stored value, if anything."""
        if self.fixed:
            return [(row, self[row.field_name], self._misfits.get(row.name, "")) for row in self.fixed.rows]
        return []

    def from_user_fields(self) -> list[tuple[forms.BoundField, str]]:
        """Each with what is wrong with its stored value, if anything."""
        misfits = {}
        if self.tool:
            misfits = from_user.problems(self.tool, self.instance)
        return [(self[field], misfits.get(name, "")) for name, field in self.from_user.field_names.items()]

    def applications_alike(self) -> list[str]:
        """The names of the applications whose users the tool can't tell apart."""
        keys = self.tool and from_user.applications_alike(self.tool, self.instance)
        if not keys or len(keys) < 2:
            return []
        return sorted(get_application_model().objects.filter(pk__in=keys).values_list("name", flat=True))

    def other_misfits(self) -> list[str]:
        """What is wrong with the stored fixed inputs that have no row."""
        with_a_row = {row.name for row, _, _ in self.fixed_fields()}
        return [misfit for name, misfit in self._misfits.items() if name not in with_a_row]

    @cached_property
    def _misfits(self) -> dict[str, str]:
        stored = self.instance.fixed
        if not (self.tool and stored and self.fixed):
            return {}
        misfits = {}
        for name, problem in fixed_inputs.problems(self.tool, stored).items():
            value = Truncator(plain_json.dumps(stored[name])).chars(100)
            misfits[name] = f"{name} is fixed to {value}, so the tool won't run. {problem}"
            if self.fixed.is_among_the_others(name):
                misfits[name] += " Take it out under “Others”."
        return misfits

    def described(self) -> list[forms.BoundField]:
        return [self[name] for name in self._described]

    def other_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _PLAIN_FIELDS if name not in _PLACED_FIELDS]

    def history_page(self) -> str:
        return f"admin:tools_app_{self.instance._meta.model_name}_history"

    def leftovers(self) -> list[str]:
        """The names of stored values that the code no longer declares."""
        declared = {setting.param.name for setting in self.settings}
        return sorted({*self.instance.config, *self.instance.variables} - declared)
