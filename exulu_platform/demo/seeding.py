"""Creates the demo's data when `serve --demo` starts, and builds its welcome message."""

import functools
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import transaction

from exulu_platform.demo import calendar, shop, warehouse
from tools_app import sources
from tools_app.models import Agent, AgentTool, Schedule, Source, Variable
from tools_app.people import tokens
from tools_app.setup import manifest, writer
from tools_app.setup.sources import accepting, syncing
from tools_app.sources.base import Listing

KEY_VARIABLE = "demo_catalog_key"
TERMS = Path(__file__).with_name("terms.yaml")
REVIEWERS = ("reviewer1", "reviewer2")  # They have the administrator's first password.

WELCOME = """
Exulu Platform demo

  Admin     {url}/admin/
  Username  admin
  Password  {password}
  API docs  {url}/api/v1/docs

{example}

Ctrl-C stops it. The data stays in {folder}.
"""

EXAMPLE = """Call a tool:

  curl {url}/api/v1/agents/support/tools/price_lookup/execute -H 'Authorization: Bearer {token}' \
-H 'Content-Type: application/json' -d '{{"inputs": {{"sku": "PROD-001"}}}}'"""


def prepare() -> str:
    """Adds the demo's agent and administrator without overwriting any edits, and returns the text to print."""
    # We look in the variable's history, which survives a rename or a deletion, so the agent is set up only once.
    if not Variable.history.filter(name=KEY_VARIABLE).exists():
        _add_agent()
    calendar.register_client()
    password = settings.DATA_FOLDER.secret("demo_password", lambda: secrets.token_hex(10))
    hashed = functools.cache(lambda: make_password(password))  # Hashing is slow on purpose.
    admin = _user("admin", hashed, is_staff=True, is_superuser=True)
    with transaction.atomic():
        if _connect("warehouse", "/demo/warehouse/mcp", _warehouse_tools):
            manifest.apply("agents: {support: {tools: {warehouse_*: {enabled: true}}}}")
        if _connect("shop", "/demo", _shop_tools, kind="openapi", document=shop.DOCUMENT.name):
            manifest.apply(TERMS.read_text())
            Group.objects.get(name="finance").user_set.add(*(_user(name, hashed) for name in REVIEWERS))
    _add_schedule(admin)
    url = settings.EXULU_PUBLIC_URL
    if admin.is_active and admin.check_password(password):
        token = tokens.issue(admin, scopes=["tools:read", "tools:call", "tools:approve"], days=30, name="Demo")
        example = EXAMPLE.format(url=url, token=token)
    else:
        # Somebody has changed the password or deactivated the account, so we print no password and no token.
        password = "(the one you chose; `exulu changepassword admin` sets another)"
        example = "For an API token, run: exulu issue_token admin"
    return WELCOME.format(url=url, password=password, example=example, folder=settings.DATA_FOLDER.root)


def _user(username: str, hashed_password: Callable[[], str], **flags: bool) -> User:
    user = User.objects.filter(username=username).first()
    return user or User.objects.create(username=username, password=hashed_password(), **flags)


def _add_agent() -> None:
    agent: dict[str, Any] = {
        "tools": {
            "price_lookup": {"enabled": True, "config": {"catalog_api_key": KEY_VARIABLE}},
            **{tool: {"enabled": True} for tool in ["batch_index_docs", "search_docs", "refund_order", "add_numbers"]},
            **{tool: {"enabled": True} for tool in ["chart", "return_order"]},
        }
    }
    if calendar.IS_AVAILABLE:
        agent["tools"]["calendar_events"] = {"enabled": True}
    if not Agent.objects.filter(id="support").exists():
        agent |= {"name": "Customer support", "description": "Answers the shop's customers.", "open_to_all": True}
    variables = {KEY_VARIABLE: {"value": shop.catalog_key()}}
    manifest.apply(yaml.safe_dump({"variables": variables, "agents": {"support": agent}}))


def _add_schedule(admin: User) -> None:
    """Adds it once. It only looks up a price."""
    has_the_tool = AgentTool.objects.filter(agent="support", tool_id="price_lookup", fixed={}, from_user={}).exists()
    if has_the_tool and admin.is_active and not Schedule.history.exists():
        call = {"agent": "support", "tool": "price_lookup", "inputs": {"sku": "PROD-001"}, "user": admin.username}
        manifest.apply(yaml.safe_dump({"schedules": {"morning_price_check": {**call, "cron": "0 7 * * MON-FRI"}}}))


def _connect(name: str, path: str, tools: Callable[[Source], Listing], **fields: str) -> bool:
    """Adds one of the demo's own sources, once, and returns whether the demo's agent is now to get its tools.

    The server isn't listening yet, so `tools` must ask it nothing.
    """
    url, key = f"{settings.SERVED_URL}{path}", Variable.objects.filter(name=KEY_VARIABLE).first()
    if Source.history.filter(id=name).exists():
        # The demo may have been started on another port.
        source = Source.objects.filter(pk=name, url__endswith=path).exclude(url=url).first()
        if source:
            source.url = url
            with writer.change(None) as change:
                change.save(source)
    elif key:
        source = Source(pk=name, url=url, auth="key", key=key, key_name="X-Api-Key", key_prefix="", **fields)
        source.new_document = shop.DOCUMENT.read_bytes() if source.document else None
        with writer.change(None) as change:
            change.save(source)
        syncing.record(source, syncing.Findings(listing=tools(source)))
        accepting.accept(source)
        return Agent.objects.filter(id="support").exists()
    return False


def _warehouse_tools(source: Source) -> Listing:
    from tools_app.sources.mcp import listing

    return listing.of(warehouse.TOOLS)


def _shop_tools(source: Source) -> Listing:
    return sources.kind_of(source.kind).tools(source, None)
