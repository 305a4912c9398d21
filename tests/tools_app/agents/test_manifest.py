import io

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models.signals import post_init
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from oauth2_provider.models import Application

from tools_app import ConfigParam, ToolContext
from tools_app.models import Agent, AgentTool, Policy, Suspension, Variable
from tools_app.setup import manifest
from tools_app.setup.manifest import applying

pytestmark = pytest.mark.usefixtures("rows", "quote")

CLEAN = """\
variables:
  catalog_key: {from_env: CATALOG_KEY}
  region: {value: eu, secret: false}
agents:
  shop:
    name: Café
    description: |
      Two
      lines
    open_to_all: true
    groups: [sales]
    tools:
      quote: {enabled: true, approval: reviewer, reviewer_group: finance, config: {key: catalog_key, rate: 0.7}}
"""


@pytest.fixture
def quote(register, monkeypatch):
    monkeypatch.setenv("CATALOG_KEY", "k-12345678")
    kinds = {"key": "variable", "rate": "number", "label": "string", "loud": "boolean", "extra": "json"}

    def quote(ctx: ToolContext): ...

    return register(quote, config=[ConfigParam(name, type=kind, required=False) for name, kind in kinds.items()])


def configured(config):
    manifest.apply(f"agents:\n  shop:\n    tools:\n      quote:\n        config: {config}\n")
    return AgentTool.objects.get().config


def test_a_manifest_sets_everything_up_and_a_second_run_changes_nothing():
    manifest.apply(CLEAN)

    row, key = AgentTool.objects.get(), Variable.objects.get(name="catalog_key")
    assert (row.enabled, row.reviewer_group.name, row.config, row.variables) == (
        True,
        "finance",
        {"rate": 0.7},
        {"key": key.pk},
    )
    assert (key.secret, key.value, key.plain_value) == (True, "k-12345678", "")
    assert [group.name for group in row.agent.groups.all()] == ["sales"]
    history = [model.history.count() for model in (Agent, AgentTool, Variable)]
    assert manifest.apply(CLEAN) == []
    assert [model.history.count() for model in (Agent, AgentTool, Variable)] == history


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.7", '"0.7"').replace("true", '"True"'),
        "---\n# a comment\n" + CLEAN.replace("0.7", ".7").replace("true", "yes").rstrip(),
    ],
    ids=["bom", "utf-16", "crlf", "quoted", "typed"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved):
    manifest.apply(CLEAN)

    assert manifest.apply(saved) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_that_is_laid_out_with_tabs_is_read(encoding):
    manifest.apply('{\r\n\t"agents":\t{\r\n\t\t"a": {"name": "Café\u2028 \\ud83d\\ude00"}}}'.encode(encoding))

    assert Agent.objects.get().name == "Café\u2028 😀"


@pytest.mark.parametrize("text", ["no", "007", "1.10", "12:30", "2026-01-02", "0x1F", "true"])
def test_unquoted_text_for_a_string_stays_as_written(text):
    assert configured(f"\n          label: {text}") == {"label": text}


def test_falsy_values_are_values_and_null_goes_back_to_the_default():
    assert configured("{rate: 0, label: '', loud: false}") == {"rate": 0, "label": "", "loud": False}
    assert configured("{rate: null}") == {"label": "", "loud": False}


def test_a_json_param_keeps_what_json_would_not_change():
    assert configured("{extra: {a: [1, '2', no, 007, true, null]}}")["extra"] == {
        "a": [1, "2", "no", "007", True, None]
    }


def test_anchors_and_merges_work():
    manifest.apply("agents:\n  a: &base {name: A, open_to_all: true}\n  b: {<<: *base, name: B}")

    assert list(Agent.objects.values_list("name", "open_to_all")) == [("A", True), ("B", True)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate: 0.7", "rate: 007", r"Line 13, agents.shop.tools.quote.config.rate: expected a number"),
        ("rate: 0.7", "rate: '0,7'", "expected a number such as"),
        ("rate: 0.7", "rate: 1e999", "expected a number such as"),
        ("rate: 0.7", "rte: 1", "unknown param 'rte'. Did you mean 'rate'?"),
        ("quote:", "qoute:", "unknown tool 'qoute'. Did you mean 'quote'?"),
        ("open_to_all: true", "open_to_all: maybe", "Line 10.*true or false"),
        ("open_to_all: true", "name: Again", "'name' is given twice"),
        ("open_to_all: true", "applications: [chat]", "no applications are named 'chat'"),
        ("    open_to_all", "\topen_to_all", "Line 10 is not valid YAML"),
        ("key: catalog_key", "key: sk-live-123", "must name a variable"),
        ("CATALOG_KEY", "UNSET_KEY", "UNSET_KEY is unset"),
        ("reviewer_group: finance, ", "", "needs a `reviewer_group`"),
        ("  shop:", "  my shop:", "agents.my shop: id: Enter a valid"),
        ("name: Café", 'name: "a\\0"', "NUL"),
        ("name: Café", "name: !secret x", "the tag !secret"),
        ("rate: 0.7", "extra: &a [*a]", "nested too deeply"),
    ],
)
def test_a_wrong_manifest_names_the_place_and_changes_nothing(old, new, message):
    with pytest.raises(manifest.ManifestError, match=message) as error:
        manifest.apply(CLEAN.replace(old, new))

    assert "sk-live" not in str(error.value)
    assert not Variable.objects.exists()
    assert not Agent.objects.exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [(b"", "empty"), (CLEAN.encode("cp1252"), "as UTF-8"), (b" " * 5_000_000, "over the limit")],
    ids=range(3),
)
def test_what_is_no_manifest_is_refused(source, message):
    with pytest.raises(manifest.ManifestError, match=message):
        manifest.apply(source)


def test_what_the_file_does_not_name_is_left_alone():
    manifest.apply(CLEAN)
    Suspension.objects.create(tool_id="quote", reason="Broken")

    differences = manifest.apply("agents: {shop: {tools: {quote: {config: {label: x}}}}}")

    assert differences == ['+ agents.shop.tools.quote.config.label: "x"']
    assert Suspension.objects.exists()


def test_a_secret_cannot_be_revealed_by_making_it_plain():
    manifest.apply(CLEAN)

    with pytest.raises(manifest.ManifestError, match="never revealed"):
        manifest.apply("variables: {catalog_key: {secret: false}}")


def test_a_plain_value_that_becomes_secret_leaves_the_history():
    manifest.apply("variables: {key: {value: abcdef, secret: false}}")

    manifest.apply("variables: {key: {secret: true}}")

    assert Variable.objects.get().value == "abcdef"
    assert "abcdef" not in str(list(Variable.history.values()))


def test_a_dry_run_shows_the_difference_without_secrets(tmp_path, monkeypatch):
    manifest.apply(CLEAN)
    monkeypatch.setenv("CATALOG_KEY", "another-key")
    (file := tmp_path / "set-up.yaml").write_text(CLEAN.replace("0.7", "0.5"))

    call_command("apply", file, "--dry-run", stdout=(out := io.StringIO()))

    assert out.getvalue().splitlines() == [
        "~ variables.catalog_key.value: (secret) -> (secret)",
        "~ agents.shop.tools.quote.config.rate: 0.7 -> 0.5",
        "Dry run: nothing was saved.",
    ]
    assert AgentTool.objects.get().config == {"rate": 0.7}


def test_something_new_gets_no_lines_for_what_is_empty_in_it():
    lines = manifest.apply(CLEAN)

    assert "+ agents.shop.tools.quote.config.rate: 0.7" in lines
    assert {line for line in lines if ": " not in line} == {"+ groups.sales", "+ groups.finance"}


@pytest.mark.parametrize(("right", "wrong", "is_told"), [("quote:", "add_up:", True), ("rate:", "rte:", False)])
def test_the_command_says_why_a_tool_may_be_unknown(tmp_path, right, wrong, is_told):
    (file := tmp_path / "set-up.yaml").write_text(CLEAN.replace(right, wrong), encoding="utf-8")

    with pytest.raises(CommandError, match="unknown") as error:
        call_command("apply", file)

    assert ("--demo" in str(error.value)) is is_told


def test_a_missing_file_is_explained(tmp_path):
    with pytest.raises(CommandError, match="Can't read"):
        call_command("apply", tmp_path / "none.yaml")


def test_an_export_holds_no_secret_changes_nothing_and_sets_up_another_installation():
    manifest.apply(CLEAN)
    Agent.objects.get().applications.add(Application.objects.create(name="chat"))
    call_command("export", stdout=(out := io.StringIO()))

    assert "k-12345678" not in out.getvalue()
    assert manifest.apply(out.getvalue()) == []
    Agent.objects.all().delete()
    Variable.objects.all().delete()
    manifest.apply(out.getvalue())
    assert manifest.export() == out.getvalue()
    assert not Variable.objects.get(name="catalog_key").has_value


def test_an_export_warns_of_the_tools_that_it_leaves_out():
    manifest.apply(CLEAN)
    call_command("export", stdout=(whole := io.StringIO()), stderr=(warning := io.StringIO()))
    assert not warning.getvalue()
    AgentTool.objects.create(agent_id="shop", tool_id="from_another_module")

    call_command("export", stdout=(out := io.StringIO()), stderr=warning)

    assert out.getvalue() == whole.getvalue()
    assert "unknown tools: from_another_module." in warning.getvalue()


TEXT = st.sampled_from(["no", "007", "1e3", "null", "", "TRUE", "<<", "=", "a\r\nb", "\x85"]) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=10
)
SCALARS = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT


@settings(suppress_health_check=list(HealthCheck))
@given(TEXT, st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=5))
@example("one\x85line", [" two\n lines \n\n", "\u2028"])
def test_any_setting_survives_export_and_apply(label, extra):
    configured("{}")
    AgentTool.objects.update(config={"label": label, "extra": extra})

    assert manifest.apply(manifest.export()) == []


@pytest.mark.parametrize(("written", "meant"), [("Never", "never"), ("' USER '", "user"), ("null", Policy.DEFAULT)])
def test_a_choice_may_be_written_in_any_case(register, written, meant):
    register(lambda: None, id="search", config=[ConfigParam("engine", choices=["searxng", "brave"])])

    manifest.apply(f"""\
agents:
  shop:
    model: {{provider: OpenAI compatible, name: small, base_url: "http://localhost:1/v1"}}
    tools:
      search: {{approval: {written}, config: {{engine: Brave}}}}
""")

    row = AgentTool.objects.get()
    assert (row.approval, row.config, row.agent.model_provider) == (meant, {"engine": "brave"}, "openai-compatible")


def test_a_manifest_that_changes_nothing_only_reads_and_takes_no_lock(transactional_db):
    manifest.apply(CLEAN + "applications: {Shop: {kind: backend, groups: [sales]}}")
    exported = manifest.export()

    def only_read(execute, sql, params, many, context):
        assert sql.startswith("SELECT")
        assert not connection.in_atomic_block
        return execute(sql, params, many, context)

    with connection.execute_wrapper(only_read):
        assert manifest.apply(CLEAN) == manifest.apply(exported, prune=True) == []


def test_a_manifest_holds_no_lock_while_it_reads_the_tools_that_it_leaves_as_they_are(transactional_db):
    text = "agents: {shop: {tools: {'q*': {enabled: true}}}, sales: {tools: {'q*': {enabled: %s}}}}"
    manifest.apply(text % "true")
    read_under_lock = []

    def note(instance, **kwargs):
        if connection.in_atomic_block and instance.pk:
            read_under_lock.append(instance.agent_id)

    post_init.connect(note, sender=AgentTool)
    try:
        assert manifest.apply(text % "false") == ["~ agents.sales.tools.quote.enabled: true -> false"]
    finally:
        post_init.disconnect(note, sender=AgentTool)
    assert set(read_under_lock) == {"sales"}


def test_a_pattern_matches_a_tool_that_the_same_file_brings():
    shop = "shop: {tools: {'ask_*': {enabled: true}}}"
    manifest.apply(f"agents: {{{shop}}}")

    made = manifest.apply(f"agents: {{{shop}, expert: {{model: {{provider: openai, name: m}}}}}}")

    assert "+ agents.shop.tools.ask_expert.enabled: true" in made
    assert list(AgentTool.objects.values_list("agent", "tool_id")) == [("shop", "ask_expert")]


def test_a_manifest_is_applied_whole_if_another_comes_between_its_reading_and_its_writing(monkeypatch):
    text = "agents: {shop: {name: %s, tools: {quote: {description: %s}}}}"
    manifest.apply(text % ("First", "Mine"))
    first_looks = applying._first_looks

    def let_another_in(*arguments):
        monkeypatch.setattr(applying, "_first_looks", first_looks)
        manifest.apply(text % ("Theirs", "Theirs"))
        return first_looks(*arguments)

    monkeypatch.setattr(applying, "_first_looks", let_another_in)
    manifest.apply(text % ("Mine", "Mine"))

    assert Agent.objects.values_list("name", "tools__description").get() == ("Mine", "Mine")
