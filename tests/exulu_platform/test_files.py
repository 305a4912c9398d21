"""Files in a real deployment, with a worker in another process."""

import io
import re
import subprocess

import pytest

from tests.support.deployment import wait_until_final
from tests.support.environment import CHECKOUT
from tests.support.s3 import S3
from tests.support.serving import serving
from tools_app.files import storage

TOOLS = """
from tools_app import File, exulu

@exulu.tool(needs_approval=False, background=True)
def reverse(data: File) -> File:
    "Reverses a file."
    with data.open() as stream:
        return File(stream.read()[::-1], name="reversed.bin")
"""


def test_the_example_in_the_docs_draws_a_chart_in_the_demo(deploy):
    deployment = deploy(env={"EXULU_DEMO": "true", "EXULU_WORKERS": "false"})
    web = deployment.serve()
    script = re.search(r"```sh\n(.*?)```", (CHECKOUT / "docs/guides/files.md").read_text(), re.DOTALL)[1]
    variables = f"API={web.url}/api/v1; AUTH='Authorization: Bearer {deployment.token()}'; export no_proxy='*'"

    subprocess.run(["bash", "-ec", f"{variables}\n{script}"], cwd=deployment.folder, check=True)

    assert (deployment.folder / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(deployment.data.glob("files/*/*"))) == 2


@pytest.mark.database("postgresql")
def test_a_worker_reads_and_writes_s3_and_an_outage_is_explained(deploy):
    content = bytes(range(256)) * 40_000
    with S3() as s3:
        deployment = deploy(tools=TOOLS, env=s3.env)
        client = deployment.client(deployment.offer_all(), web=deployment.serve())

        file = client.post("/api/v1/files", files={"file": ("data.bin", content)}).json()
        job = client.post("/api/v1/agents/support/tools/reverse/execute", json={"inputs": {"data": file["id"]}}).json()
        [made] = wait_until_final(client, job["id"])["files"]

        assert client.get(made["url"]).content == content[::-1]
        assert client.delete(file["url"]).status_code == 204
        assert s3.keys() == [f"exulu/{made['id'][:2]}/{made['id']}"]

        s3.kill()
        replies = client.post("/api/v1/files", files={"file": ("a.txt", b"a")}), client.get(made["url"])
        assert [(each.status_code, each.json()["code"]) for each in replies] == [(503, "storage_unavailable")] * 2
        assert client.get("/api/v1/files").json()["results"] == [made]
        assert not deployment.data.joinpath("files").exists()


@pytest.mark.parametrize("own_storage", [False, True])
@pytest.mark.parametrize("public", ["AWS_DEFAULT_ACL", "AWS_S3_OBJECT_PARAMETERS"])
def test_a_projects_public_acl_is_not_given_to_users_files(settings, own_storage, public):
    setattr(
        settings, public, {"AWS_DEFAULT_ACL": "public-read"}.get(public, {"ACL": "public-read", "GrantRead": "id=1"})
    )
    settings.AWS_ACCESS_KEY_ID = settings.AWS_SECRET_ACCESS_KEY = "tester"
    settings.EXULU_FILES_URL = f"s3://company/{public}"
    if own_storage:
        bucket = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": {"bucket_name": "company"}}
        settings.STORAGES = {**settings.STORAGES, "exulu_files": bucket}
    heard = []

    async def bucket(scope, receive, send):
        await receive()
        heard.append((scope["method"], [name for name, _ in scope["headers"] if b"acl" in name or b"grant" in name]))
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body"})

    with serving(bucket) as settings.AWS_S3_ENDPOINT_URL:
        storage.write("0123", io.BytesIO(b"private"))

    assert heard == [("PUT", [])]
