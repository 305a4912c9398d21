import signal
import socket

import pytest

from tests.support.deployment import wait_until_final
from tests.support.environment import DATABASE
from tests.support.process import has_ended
from tests.support.waiting import wait_for

TOOLS = '''
    import os
    from tools_app import exulu

    @exulu.tool(needs_approval=False, background=True, queue="reports")
    def where() -> str:
        """Says which process runs it."""
        return f"{os.getpid()} {exulu.config.public_url}"
'''

on_postgresql = pytest.mark.skipif(DATABASE != "postgresql", reason="about PostgreSQL and Redis")


@pytest.fixture
def platform(deploy):
    deployment = deploy(tools=TOOLS)
    deployment.apply("agents: {office: {name: Office, open_to_all: true, tools: {where: {enabled: true}}}}")
    return deployment


def start_job(client):
    reply = client.post("/api/v1/agents/office/tools/where/execute", json={})
    assert reply.status_code in {200, 202}, reply.text
    return reply.json()["job"]


def test_a_job_runs_on_the_supervised_worker_which_is_replaced_when_it_dies(platform):
    web = platform.serve()
    client = platform.client(platform.token())
    first = web.worker()
    assert wait_until_final(client, start_job(client))["result"] == f"{first.pid} {web.url}"
    assert " WARNING kombu" not in web.log

    first.kill()
    wait_for(lambda: has_ended(first))

    assert wait_until_final(client, start_job(client))["result"] == f"{web.worker().pid} {web.url}"


def test_without_its_own_worker_a_job_waits_for_a_separate_one(platform):
    web = platform.serve(env={"EXULU_WORKERS": "false"})
    client = platform.client(platform.token())
    job = start_job(client)
    assert web.children() == [web.server()]

    worker = platform.worker("--queues", "reports", "--concurrency", "1")

    assert wait_until_final(client, job)["result"] == f"{worker.child('worker').pid} {web.url}"
    assert worker.stop() == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_stopping_the_server_leaves_no_process(deploy, stop):
    web = deploy().serve()
    wait_for(lambda: " ready." in web.log)
    children = [web.server(), web.worker()]

    web.signal(stop)

    if stop == signal.SIGKILL:
        web.wait()
        wait_for(lambda: all(map(has_ended, children)))
    else:
        assert web.wait() == 0
        assert all(map(has_ended, children))
    assert "Traceback" not in web.log


@pytest.mark.database("sqlite")
def test_only_the_children_import_tools_and_they_get_djangos_options(deploy, tmp_path):
    (tmp_path / "own_settings.py").write_text("from exulu_platform.settings import *\nEXULU_WORKERS = True\n")
    tools = "import os; open(f'{os.getpid()}.imported', 'w').close()"
    deployment = deploy(tools=tools, env={"EXULU_WORKERS": "false"})

    web = deployment.serve("--settings=own_settings", f"--pythonpath={tmp_path}")
    wait_for(lambda: " ready." in web.log)

    importers = {int(file.stem) for file in deployment.folder.glob("*.imported")}
    assert {web.server().pid, web.worker().pid} <= importers
    assert web.pid not in importers


def test_a_client_that_offers_http_2_keeps_its_body(platform):
    platform.serve(env={"EXULU_WORKERS": "false"})
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}

    reply = platform.client(platform.token()).post(
        "/api/v1/agents/office/tools/where/execute", json={"conversation": "kept"}, headers=offer
    )

    assert reply.json()["conversation"] == "kept"


def test_a_database_host_in_the_urls_query_is_another_machine_too(deploy):
    done = deploy(fresh=True).manage("check", env={"DATABASE_URL": "postgresql:///exulu?host=db.invalid"}, check=False)

    assert "set SECRET_KEY" in done.stderr


def test_a_taken_port_is_explained(deploy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = deploy().manage("serve", "--port", port, check=False)

    assert done.returncode == 1
    assert f"Port {port} is taken" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.database("sqlite", "postgresql")
def test_two_servers_start_together_on_an_empty_database(deploy):
    deployment = deploy(fresh=True, env={"EXULU_WORKERS": "false"})

    for web in [deployment.serve(wait=False), deployment.serve(wait=False)]:
        web.wait_until_ready()
        assert deployment.client(web=web).get("/readyz").status_code == 200


def test_it_serves_probes_and_styles_and_logs_no_query_string(deploy):
    deployment = deploy(env={"EXULU_WORKERS": "false"})
    web = deployment.serve()
    client = deployment.client()
    by_address = {"Host": "pod.example"}

    assert client.get("/healthz", headers=by_address).status_code == 200
    assert client.get("/readyz", headers=by_address).status_code == 200
    assert client.get("/admin/login/", headers=by_address).status_code == 400
    assert client.get("/static/admin/css/base.css").headers["Content-Type"].startswith("text/css")
    assert client.get("/demo/docs/returns").status_code == 404
    client.get("/accounts/login/?code=a-secret-code")
    wait_for(lambda: "GET /accounts/login/ " in web.log)
    assert "a-secret-code" not in web.log


@on_postgresql
def test_the_first_request_after_a_database_restart_works(deploy):
    deployment = deploy(own_postgres=True, env={"EXULU_WORKERS": "false"})
    deployment.serve()
    client = deployment.client()
    assert client.get("/readyz").status_code == 200

    deployment.postgres.restart()

    assert client.get("/readyz").status_code == 200


@on_postgresql
def test_jobs_are_accepted_while_redis_is_down_and_the_worker_comes_back_with_it(platform):
    web = platform.serve(env={"EXULU_HEARTBEAT_SECONDS": 0.5})
    client = platform.client(platform.token())
    wait_until_final(client, start_job(client))
    worker = web.worker()

    platform.redis.kill()
    job = start_job(client)
    platform.redis.start()

    assert wait_until_final(client, job)["result"] == f"{worker.pid} {web.url}"
