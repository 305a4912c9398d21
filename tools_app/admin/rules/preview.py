"""What a rule's form shows while it is being filled in. Nothing here is saved."""

from typing import Any

from django.contrib.auth.models import Group
from django.http import HttpRequest
from django.template.loader import render_to_string

from tools_app import catalog
from tools_app.admin.rules import picking
from tools_app.admin.rules.form import RuleForm
from tools_app.agents.rules import checking, expressions, sentences, tokens
from tools_app.agents.rules.picks import COMPARISONS
from tools_app.calls.approving import corrections
from tools_app.calls.checking import resolving
from tools_app.definition import plain_json
from tools_app.models import Call, Rule
from tools_app.models.rule import is_a_pattern
from tools_app.setup import rule_trials

SUGGESTED = 8


class DraftForm(RuleForm):
    """It reads the rule as it stands on the page, whatever its name, and whoever may save it."""

    class Meta(RuleForm.Meta):
        model = Rule
        exclude = ("id",)

    def check(self, checker: Any) -> None:
        for name, problem in checking.problems(self.instance, self.stored).items():
            self.add_problem(name, problem)

    stored: Rule | None = None


def answer(request: HttpRequest) -> dict[str, Any]:
    """With `trial` in the request, it also tries the rule on past calls."""
    form = DraftForm(request.POST, user=request.user)
    form.stored = Rule.objects.filter(pk=plain_json.storable(request.POST.get("stored", ""))).first()
    shown: dict[str, Any] = {"problems": [(form[name].label, errors[0]) for name, errors in _errors(form)]}
    if form.is_valid():
        rule = form.instance
        shown |= {"sentence": sentences.in_words(rule), "warnings": list(checking.warnings(rule))}
        shown["may_try"] = request.user.has_perm(rule_trials.PERMISSION)
        if shown["may_try"] and "trial" in request.POST:
            trial = rule_trials.of(rule)
            shown |= {"trial": trial, "hits": [(hit, _read_by(rule, hit.call)) for hit in trial.newest]}
    when = str(form.data.get("when", ""))[: expressions.MAX_CHARS + 1]
    return {
        "html": render_to_string("admin/tools_app/rule/preview.html", shown, request),
        "can_be_tried": bool(shown.get("may_try")),
        "when": when,
        "rows": picking.rows_for(when, form.inputs),
        "inputs": [each.as_json() for each in form.inputs.values()],
        "comparisons": [
            {"name": name, "words": each.words, "kinds": each.kinds, "has_value": "{v" in each.cel}
            for name, each in COMPARISONS.items()
        ],
        "groups": list(Group.objects.order_by("name").values_list("name", flat=True)),
        "suggestions": {name: _suggestions(request.POST.get(name, "")) for name in ("tools", "after")},
    }


def _errors(form: DraftForm) -> list[tuple[str, Any]]:
    return [(name, errors) for name, errors in form.errors.items() if name in form.fields]


def _suggestions(typed: str) -> list[tuple[str, str]]:
    """The tools that the last word may be the start of."""
    word = typed.rpartition(",")[2].strip()
    if not word or is_a_pattern(word) or catalog.find(word):
        return []
    return [(each.id, each.name) for each in catalog.select(word).summaries[:SUGGESTED]]


def _read_by(rule: Rule, call: Call) -> list[tuple[str, str]]:
    """The inputs of a past call that the rule reads."""
    texts = filter(None, (getattr(rule, name) for name in checking.EXPRESSIONS))
    paths = [each.path for text in texts for each in expressions.compiled(text).readings if each.path]
    inputs = resolving.on_record(call)
    outermost = dict.fromkeys(path for path in paths if tokens.ITEM not in path)
    return [(".".join(path), plain_json.dumps(corrections.value_at(inputs, path))[:100]) for path in outermost][:3]
