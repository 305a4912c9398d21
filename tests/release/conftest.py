import shutil
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from tests.release import installation
from tests.support.deployment import Deployment
from tests.support.environment import DATABASE
from tests.support.model import Model
from tests.support.provider import Provider
from tests.support.servers import Redis


@pytest.fixture(scope="module")
def upgraded(request, tmp_path_factory):
    """The release's installation after today's `migrate`, with a server running and no worker yet."""
    folder = tmp_path_factory.mktemp("upgraded")
    shutil.copy(installation.TOOLS, folder)
    with ExitStack() as stack:
        provider, model, redis = stack.enter_context(Provider()), stack.enter_context(Model()), None
        env = installation.environment(provider) | {"EXULU_TOOL_MODULES": installation.TOOLS.stem}
        if DATABASE == "postgresql":
            redis = stack.enter_context(Redis())
            env |= {"DATABASE_URL": request.getfixturevalue("postgres").create_database(), "REDIS_URL": redis.url}
        site = stack.enter_context(closing(Deployment(folder, env, redis=redis)))
        notes = installation.restore(site, model_url=model.url)
        site.manage("migrate")
        site.serve()
        yield SimpleNamespace(site=site, notes=notes, provider=provider, model=model)
