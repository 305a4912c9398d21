"""Says which of a source's definitions are left out, and why."""

from django.template.defaultfilters import pluralize

from tools_app.definition.json_schema.normal import LEADS_OUTSIDE

BUNDLING = "Bundle an OpenAPI document into one file first: `npx @redocly/cli bundle openapi.yaml -o bundled.yaml`."


def in_words(reasons: dict[str, str]) -> list[str]:
    """A line for each. Those that refer to other files share the first, since one step brings them all in."""
    elsewhere = [name for name, why in reasons.items() if LEADS_OUTSIDE in why]
    lines = [f"Left out {name}: {why}" for name, why in reasons.items() if LEADS_OUTSIDE not in why]
    if elsewhere:
        count = len(elsewhere)
        lead = f"Left out {count:,} operation{pluralize(count)} that refer{pluralize(count, 's,')} to other files."
        example = f"One is {elsewhere[0]}: {reasons[elsewhere[0]]}"
        lines.insert(0, f"{lead} {example} {BUNDLING}")
    return lines
