"""The client's tests share one deployment, with the agent `support`, and `inner`, which it can ask."""

import json
import uuid
from pathlib import Path

import pytest

from exulu_client import Client
from tests.support.deployment import standalone
from tests.support.model import Model

SET_UP = """
import json
from django.contrib.auth.models import Group, User
from oauth2_provider.models import get_application_model
from tools_app import exulu, models
from tools_app.people import tokens

agent = models.Agent.objects.create(id="support", name="Support", open_to_all=True)
finance = Group.objects.create(name="finance")
for tool in exulu.tools:
    policy = {"approval": "reviewer", "reviewer_group": finance} if tool == "payout" else {}
    models.AgentTool.objects.create(agent=agent, tool_id=tool, enabled=True, **policy)
shop = get_application_model().objects.create(
    name="shop", client_id="shop", client_secret="the-shop-secret", hash_client_secret=False,
    client_type="confidential", authorization_grant_type="client-credentials",
)
models.ApplicationGrant.objects.update_or_create(application=shop, defaults={"may_approve": True, "may_delegate": True})
agent.applications.add(shop)
ada, rita = User.objects.create_user("ada"), User.objects.create_user("rita")
rita.groups.add(finance)
scopes = ["tools:read", "tools:call", "tools:approve"]
holders = {"ada": (ada, scopes), "ada without approve": (ada, scopes[:2]), "rita": (rita, scopes)}
print(json.dumps({name: tokens.issue(user, scopes=scopes) for name, (user, scopes) in holders.items()}))
"""
MANIFEST = """
agents:
  inner:
    open_to_all: true
    model: {{provider: openai-compatible, name: scripted, base_url: "{url}"}}
    tools: {{refund: {{enabled: true}}}}
  support:
    tools: {{ask_inner: {{enabled: true, approval: never}}, credit: {{editable: [text]}}}}
rules:
  cap: {{tools: [credit], when: inputs.text == "too much", then: deny, reason: Never that much.}}
  check: {{tools: [credit], then: review, reviewer_group: finance, reason: Credits are checked.}}
"""


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.database("sqlite"))  # The client can't tell one database from the other.


@pytest.fixture(scope="session")
def shared_platform():
    env = {"EXULU_MAX_FILE_BYTES": 3_000_000}
    tools = Path(__file__).with_name("deployed_tools.py")
    with Model() as inner_model, standalone(tools, env, production=False) as deployment:
        deployment.tokens, deployment.inner_model = json.loads(deployment.python(SET_UP)), inner_model
        deployment.apply(MANIFEST.format(url=inner_model.url))
        deployment.serve()
        yield deployment


@pytest.fixture
def client(shared_platform):
    with Client(shared_platform.url, shared_platform.tokens["ada"]) as client:
        yield client


@pytest.fixture
def reviewer(shared_platform):
    with Client(shared_platform.url, shared_platform.tokens["rita"]) as client:
        yield client


@pytest.fixture
def text():
    """An input that no other test uses."""
    return uuid.uuid4().hex


@pytest.fixture
def runs(shared_platform):
    """How often a tool has run with this text."""
    (file := shared_platform.folder / "runs.txt").touch()
    return lambda text: file.read_text().splitlines().count(text)
