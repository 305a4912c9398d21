"""The tools that ship with the platform. They are declared like any other, and are off until switched on."""

from tools_app import exulu
from tools_app.builtin.http_request import http_request
from tools_app.builtin.use_skill import use_skill
from tools_app.builtin.web_search import web_search


def register() -> None:
    """Register the built-in tools. If a project's tool has the same id, it keeps it."""
    for tool in http_request, use_skill, web_search:
        if tool.id not in exulu.declared:
            exulu.register(tool)
