"""The installation that a release wrote, as it lies in a folder stored/, and how to bring it back.

Each database has two files. `<database>.sql.gz` is a dump of everything in it. `<database>.json` holds the rest: the
key files, the broker's messages, the tokens that clients were given, and what the release replied about each call.
"""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

FOLDER = Path(__file__).with_name("stored")
TOOLS = Path(__file__).with_name("installed_tools.py")
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d:\d\d")


def environment(provider):
    return {
        "EXULU_PUBLIC_URL": "http://localhost",
        "EXULU_MCP": "true",
        "EXULU_WORKERS": "false",
        # The sweeper then leaves a queued job alone for half an hour, so only the job's own message can start it.
        "EXULU_HEARTBEAT_SECONDS": 600,
        "DIARY_OPTIONS": json.dumps(provider.options),
    }


def restore(deployment, folder=FOLDER, **addresses):
    """Fills an empty deployment, without migrating it, and gives the contents of the JSON file.

    Two things are changed on the way. Every time moves forward, as if the release had stopped a moment ago, so that
    nothing expires as these files age. The servers around it move: each of `addresses` replaces the one that
    the JSON file has under that name.
    """
    name = "postgresql" if "DATABASE_URL" in deployment.env else "sqlite"
    texts = gzip.decompress((folder / f"{name}.sql.gz").read_bytes()), (folder / f"{name}.json").read_bytes()
    then = json.loads(texts[1])
    age = timedelta(seconds=int(datetime.now(UTC).timestamp()) - then["stopped_at"])

    def moved(found):
        for name, address in addresses.items():
            if found[0] == then[name] or found[0].startswith(f"{then[name]}/"):
                return address + found[0].removeprefix(then[name])
        return found[0]

    def brought_forward(text):
        # All are replaced in one pass, because a new address may be another server's old one.
        text = re.sub(r"http://127\.0\.0\.1:\d+[\w/]*", moved, text.decode())
        return TIMESTAMP.sub(lambda time: (datetime.fromisoformat(time[0]) + age).isoformat(time[1]), text)

    dump, notes = brought_forward(texts[0]), json.loads(brought_forward(texts[1]))
    for path, text in notes["data_folder"].items():
        (deployment.data / path).parent.mkdir(parents=True, exist_ok=True)
        (deployment.data / path).write_text(text)
    if name == "sqlite":
        with closing(sqlite3.connect(deployment.data / "exulu.sqlite3")) as database:
            database.executescript(dump)
    else:
        with psycopg.connect(deployment.env["DATABASE_URL"]) as database:
            database.execute(dump)
        with deployment.redis.client() as redis:
            for queue, messages in notes["redis"].items():
                redis.rpush(queue, *messages)
    return notes
