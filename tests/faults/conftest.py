from pathlib import Path

import pytest

from tests.conftest import DEPLOYMENTS
from tests.faults.cluster import Cluster
from tests.support.deployment import standalone
from tests.support.environment import DATABASE

SETTINGS = {"EXULU_WORKERS": "false", "EXULU_HEARTBEAT_SECONDS": 0.5, "EXULU_SHUTDOWN_SECONDS": 3, "EXULU_MCP": "true"}


@pytest.fixture(scope="package")
def shared_cluster():
    tools = Path(__file__).with_name("ledger_tools.py")
    with standalone(tools, SETTINGS, production=DATABASE == "postgresql") as deployment:
        yield Cluster(deployment)


@pytest.fixture
def cluster(shared_cluster, request):
    """Every process is running, whatever the last test did to them."""
    request.node.stash[DEPLOYMENTS] = [shared_cluster.deployment]
    shared_cluster.mend()
    return shared_cluster
