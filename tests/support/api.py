import json

from django.test import Client

from tests.support.events import read_events
from tools_app.people import tokens

ALL_SCOPES = ("tools:read", "tools:call", "tools:approve")


class Api:
    """A REST client that goes through Django's test client. Paths are below /api/v1."""

    def __init__(self, token, **headers):
        self.token = token
        self.headers = {"Authorization": f"Bearer {token}", **headers}

    @classmethod
    def of(cls, user, scopes=ALL_SCOPES):
        return cls(tokens.issue(user, scopes=scopes))

    @classmethod
    def of_application(cls, application, external_id=None, scope="tools:read tools:call tools:approve users:delegate"):
        """For an application whose secret is 128 times "s"."""
        form = {"grant_type": "client_credentials", "client_id": application.client_id, "client_secret": "s" * 128}
        token = Client().post("/o/token/", {**form, "scope": scope}).json()["access_token"]
        return cls(token, **({} if external_id is None else {"Exulu-User": external_id}))

    def request(self, method, path, body="", headers=None, **query):
        return Client(headers=self.headers).generic(
            method, f"/api/v1{path}", body, "application/json", headers=headers, query_params=query
        )

    def get(self, path, headers=None, **query):
        return self.request("GET", path, headers=headers, **query)

    def post(self, path, headers=None, **body):
        return self.request("POST", path, json.dumps(body), headers)

    def execute(self, tool, inputs=None, *, agent="support", key=None, **body):
        path = f"/agents/{agent}/tools/{getattr(tool, 'id', tool)}/execute"
        return self.post(path, {"Idempotency-Key": key} if key else None, inputs=inputs, **body)

    def call(self, tool, inputs=None, **options):
        """`execute`, for a request that makes a call. Gives the call."""
        reply = self.execute(tool, inputs, **options)
        assert reply.status_code in {200, 202}, reply.content
        return reply.json()

    def read(self, call, **query):
        return self.get(f"/calls/{call['id']}", **query).json()

    def decide(self, decision, call, **body):
        return self.post(f"/calls/{call['id']}/{decision}", **body)

    def events(self, call, headers=None):
        """Each event of the call's stream, as it comes."""
        reply = self.get(f"/calls/{call['id']}/events", headers)
        try:
            yield from read_events(line for chunk in reply.streaming_content for line in chunk.decode().splitlines())
        finally:
            reply.close()


def problem(reply):
    """A refusal's status and code."""
    assert reply.headers["Content-Type"] == "application/problem+json", reply.content
    return reply.status_code, reply.json()["code"]
