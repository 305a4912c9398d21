import json
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.deployment import wait_until_final
from tests.support.waiting import wait_for


@dataclass
class Ledger:
    """What one call's tool really did, by its own account."""

    folder: Path
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def pids(self, event):
        file = self.folder / f"{self.name}.ledger"
        lines = file.read_text().splitlines() if file.exists() else []
        return [int(line.split()[1]) for line in lines if line.startswith(event)]

    @property
    def runs(self):
        return len(self.pids("started"))

    def wait_for(self, event):
        """Gives the id of the process in which it happened."""
        return wait_for(lambda: self.pids(event), what=f"the tool to have {event}")[0]

    def open(self):
        (self.folder / f"{self.name}.open").touch()
        return self


class Cluster:
    """Two web processes and two workers. `first` and `second` are Ada's clients of the web processes."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.token = deployment.offer_all()
        self.webs = [deployment.serve(wait=False) for _ in range(2)]
        self.workers = [deployment.worker("--queues", "celery", wait=False) for _ in range(2)]
        self.first, self.second = (deployment.client(self.token, web=web) for web in self.webs)

    def mend(self):
        """Starts whatever has been stopped."""
        for group in filter(None, [self.deployment.postgres, self.deployment.redis]), [*self.webs, *self.workers]:
            processes = list(group)
            for process in processes:
                if not process.running:
                    process.start(wait=False)
            for process in processes:
                process.wait_until_ready()

    def ledger(self):
        return Ledger(self.deployment.folder)

    def execute(self, tool, ledger, **body):
        body = {"inputs": {"name": ledger.name}, "wait": 0, **body}
        return self.first.post(f"/api/v1/agents/support/tools/{tool}/execute", json=body)

    def submit(self, tool, ledger, **body):
        """Gives the accepted call's id."""
        return self.execute(tool, ledger, **body).raise_for_status().json()["id"]

    def status(self, call_id):
        return self.second.get(f"/api/v1/calls/{call_id}").json()["status"]

    def outcome(self, call_id):
        """The final status, or a failure's code."""
        call = wait_until_final(self.second, call_id)
        return call["error"]["code"] if call["status"] == "failed" else call["status"]

    def runner_of(self, ledger):
        pid = ledger.wait_for("started")
        return next(process for process in self.deployment.processes if process.has_child(pid))


@contextmanager
def follow(client, call_id, url="", **headers):
    """A call's stream, as an iterator of (kind, id, data). A comment's kind is `heartbeat`."""

    def events(lines):
        fields = {}
        for line in lines:
            if line:
                name, _, fields[name] = line.partition(": ")
            else:
                yield fields.get("event", "heartbeat"), fields.get("id"), json.loads(fields.get("data", "null"))
                fields = {}

    with client.stream("GET", f"{url}/api/v1/calls/{call_id}/events", headers=headers) as response:
        yield events(response.raise_for_status().iter_lines())
