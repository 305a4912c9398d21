"""The sections of a manifest. To add one, write a module that has a `PART`, and list it here."""

from tools_app.setup.manifest.parts import agents, applications, groups, skills, sources, variables, webhooks

# A part may refer to those above it. They are applied in this order, and pruned in the reverse.
PARTS = {
    "variables": variables.PART,
    "sources": sources.PART,
    "skills": skills.PART,
    "groups": groups.PART,
    "applications": applications.PART,
    "agents": agents.PART,
    "webhooks": webhooks.PART,
}
