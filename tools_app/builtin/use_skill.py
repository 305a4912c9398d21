from pydantic import BaseModel, Field

from tools_app import ExuluTool, ToolContext, ToolError
from tools_app.models import Skill


class SkillName(BaseModel):
    name: str = Field("", description="The skill's name. Leave it empty to list the skills.")


def read_skill(inputs: SkillName, ctx: ToolContext) -> str:
    skills = Skill.objects.filter(agents=ctx.agent)
    skill = skills.filter(name=inputs.name.strip()).first()
    if skill:
        return skill.instructions
    listed = "\n".join(f"- {name}: {about}" for name, about in skills.values_list("name", "description"))
    known = "This agent has no skills."
    if listed:
        known = f"The skills are:\n{listed}"
    if inputs.name.strip():
        raise ToolError(f"There is no such skill. {known}")
    return known


use_skill = ExuluTool(
    id="use_skill",
    description="Gives the instructions for a kind of task. List the skills first, and follow the one that fits.",
    type="skill",
    category="built-in",
    input_schema=SkillName,
    needs_approval=False,
    execute=read_skill,
)
