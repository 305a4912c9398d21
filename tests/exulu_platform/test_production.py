import os
import secrets
import shutil
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx2
import pytest
from cryptography.fernet import Fernet
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.deployment import wait_until_final
from tests.support.docs import blocks
from tests.support.environment import DATABASE, clean_environment, find_program, free_port
from tests.support.events import read_events
from tests.support.loopback import LoopbackServer
from tests.support.servers import Nginx
from tests.support.waiting import wait_for

TOOLS = '''
    from tools_app import ConfigParam, ToolContext, exulu

    @exulu.tool(config=[ConfigParam("key", type="variable")])
    def pay(ctx: ToolContext, note: str = ""):
        """Pays."""
        yield ctx.config["key"][::-1]
'''
SET_UP = """
variables: {key: {value: sk-planted}}
agents: {support: {open_to_all: true, tools: {pay: {enabled: true, config: {key: key}}}}}
"""
PAY = "/api/v1/agents/support/tools/pay/execute"

on_one_database = pytest.mark.skipif(DATABASE != "sqlite", reason="the database makes no difference")


def keys():
    return {"SECRET_KEY": secrets.token_urlsafe(50), "EXULU_ENCRYPTION_KEYS": Fernet.generate_key().decode()}


@on_one_database
def test_the_deployment_checks_are_clean(deploy):
    elsewhere = {"DATABASE_URL": "postgresql://exulu:x@db.invalid/exulu", "REDIS_URL": "redis://redis.invalid"}
    env = {**keys(), **elsewhere, "EXULU_PUBLIC_URL": "https://tools.example.com", "EXULU_MCP": "true"}

    done = deploy(fresh=True, env=env).manage("check", "--deploy", "--fail-level", "INFO")

    assert "no issues" in done.stdout


@on_one_database
def test_behind_a_tls_proxy_set_up_as_the_manual_says(deploy, tmp_path):
    url = f"https://localhost:{(port := free_port())}"
    deployment = deploy(tools=TOOLS, env={"EXULU_PUBLIC_URL": url, "EXULU_WORKERS": "false", "EXULU_MCP": "true"})
    deployment.apply(SET_UP)
    bearer = {"Authorization": f"Bearer {deployment.token(password='right')}"}
    web, certificate, key = deployment.serve(), tmp_path / "certificate", tmp_path / "key"
    request = ["req", "-x509", "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    files = ["-newkey", "rsa:2048", "-keyout", key, "-out", certificate]
    subprocess.run([find_program("openssl", package="openssl"), *request, *files], check=True, capture_output=True)
    location = blocks("docs/guides/deploy.md", "nginx")[0].replace("http://127.0.0.1:8000", web.url)
    server = f"listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key}; {location}"
    trusting = ssl.create_default_context(cafile=certificate)

    with (
        Nginx(web.url, port=port, server=server),
        httpx2.Client(base_url=url, verify=trusting, trust_env=False) as http,
    ):
        call = http.post(PAY, headers=bearer).json()
        login = http.get(call["action"]["url"], follow_redirects=True)

        def submit(address, **form):
            return http.post(
                address, data={**form, "csrfmiddlewaretoken": http.cookies["csrftoken"]}, headers={"Origin": url}
            )

        signed_in = submit(login.url, username="ada", password="right")
        submit(call["action"]["url"], decision="approve")
        with http.stream("GET", f"/api/v1/calls/{call['id']}/events", headers=bearer) as stream:
            events = list(read_events(stream.iter_lines()))
        challenge = http.post("/mcp/support").headers["WWW-Authenticate"]
        resource = http.get(challenge.split('"')[1]).json()

    assert call["action"]["url"].startswith(url)
    assert all("Secure" in cookie for cookie in signed_in.headers.get_list("Set-Cookie"))
    assert "max-age" in signed_in.headers["Strict-Transport-Security"]
    assert events[-1]["data"]["status"] == "succeeded"
    assert (resource["resource"], resource["authorization_servers"][0].rstrip("/")) == (f"{url}/mcp/support", url)
    assert deployment.client().get("/admin/").headers["Location"] == f"{url}/admin/"


def test_a_backup_by_the_manual_restores_with_its_keys_and_runs_nothing_again(deploy):
    on_sqlite = DATABASE == "sqlite"
    old, new = deploy(tools=TOOLS, env={} if on_sqlite else keys()), deploy(tools=TOOLS, fresh=True)
    scripts = blocks("docs/guides/backup.md", "sh")
    back_up, restore = scripts[:2] if on_sqlite else scripts[2:]

    def shell(deployment, script):
        programs = [
            Path(sys.executable).parent,
            *([] if on_sqlite else [deployment.postgres.program("pg_dump").parent]),
        ]
        env = {
            **clean_environment(),
            **deployment.env,
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
        }
        return subprocess.run(
            ["bash", "-ec", script], cwd=deployment.folder, env=env, check=True, capture_output=True, text=True
        ).stdout

    old.apply(SET_UP)
    token = old.token()
    old.serve(env={"EXULU_WORKERS": "false"})
    waiting = old.client(token).post(PAY).json()
    file = old.client(token).post("/api/v1/files", files={"file": ("a.txt", b"kept")}).json()
    if not on_sqlite:
        back_up += "\ncp -Rp data/files backup/"
        restore += "\nmkdir -p data; cp -Rp backup/files data/"
    shell(old, back_up)
    shutil.move(old.folder / "backup", new.folder)

    said = shell(new, f"{restore}\nexulu call support pay")

    assert said.endswith("Unfinished calls ended: 1.\ndetnalp-ks\n")
    new.serve(env={"EXULU_WORKERS": "false"})
    assert new.client(token).get("/api/v1/agents").status_code == 401
    token = new.token()
    assert new.client(token).get(f"/api/v1/calls/{waiting['id']}").json()["error"]["code"] == "restored"
    assert new.client(token).get(f"/api/v1/files/{file['id']}").content == b"kept"


@on_one_database
def test_one_trace_leads_from_the_request_through_a_wait_to_the_worker(deploy):
    spans, trace_id = [], secrets.token_hex(16)

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            spans.extend(span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with LoopbackServer(Collector) as collector:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": 50,
        }
        deployment = deploy(tools=TOOLS)
        deployment.apply(SET_UP)
        deployment.serve(env=env)
        client = deployment.client(deployment.token())
        body, headers = (
            {"inputs": {"note": "private"}, "background": True},
            {"traceparent": f"00-{trace_id}-{'1' * 16}-01"},
        )

        call = client.post(PAY, json=body, headers=headers).json()
        client.post(f"/api/v1/calls/{call['id']}/approve")
        wait_until_final(client, call["id"])

        wait_for(lambda: sum(span.trace_id.hex() == trace_id for span in spans) == 2)
    traced = {span.name: span for span in spans if span.trace_id.hex() == trace_id}
    assert traced["execute_tool pay"].parent_span_id == traced["POST"].span_id
    assert call["id"] in str(traced["execute_tool pay"])
    assert not any(word in str(spans) for word in ("private", "planted", "detnalp"))
