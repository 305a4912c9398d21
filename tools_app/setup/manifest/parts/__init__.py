"""The sections of a manifest. To add one, write a module that has a `SECTION`, and list it here."""

from tools_app.setup.manifest.parts import (
    agents,
    applications,
    groups,
    rules,
    schedules,
    skills,
    sources,
    toolsets,
    variables,
    webhooks,
)

# A part may refer to those above it. They are applied in this order, and pruned in the reverse.
SECTIONS = {
    "variables": variables.SECTION,
    "sources": sources.SECTION,
    "skills": skills.SECTION,
    "groups": groups.SECTION,
    "applications": applications.SECTION,
    "toolsets": toolsets.SECTION,
    "agents": agents.SECTION,
    "rules": rules.SECTION,
    "webhooks": webhooks.SECTION,
    "schedules": schedules.SECTION,
}
