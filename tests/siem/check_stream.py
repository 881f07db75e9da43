"""Streams a relay's events to ClickHouse, kills each side in turn, and compares the table with the feed.

The table and the stream's settings are read from docs/events.md, so what is tested is what the docs say.
"""

import base64
import json
import os
import re
import secrets
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
SIGNOFF = str(Path(os.environ["SIGNOFF_BIN"]).resolve())
COLUMNS = ["seq", "kind", "at", "hash", "request", "agent", "tool", "rule", "person", "result"]
PATIENCE_SECONDS = 90
RULES = """
[default]
channel = "#approvals"
reviewers = ["anyone"]

[[rules]]
name = "reads"
tool = ["read_*"]
decide = "approve"
"""
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def documented(language: str) -> str:
    section = (HERE / "../../docs/events.md").read_text().split("### ClickHouse")[1]
    return str(re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)[0])


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def call(url: str, authorization: str, body: str | None = None) -> str:
    request = urllib.request.Request(url, body.encode() if body else None, {"Authorization": authorization})
    with HTTP.open(request, timeout=PATIENCE_SECONDS) as reply:
        return str(reply.read().decode())


def wait_until(wanted: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if holds():
                return
        except OSError:
            pass  # The server has yet to listen.
        time.sleep(0.1)
    raise TimeoutError(f"waited in vain for {wanted}")


class Server:
    """A process that can be killed and started again. It adds to one log."""

    def __init__(self, command: list[str], folder: Path, env: dict[str, str], ready_url: str) -> None:
        self.command, self.folder, self.env, self.ready_url = command, folder, env, ready_url
        self.log = folder / f"{Path(command[0]).name}.log"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=log, stderr=subprocess.STDOUT
            )
        wait_until(self.ready_url, lambda: call(self.ready_url, ""))

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def check(folder: Path, cleanup: ExitStack) -> None:
    password, store_port, relay_port = secrets.token_hex(), free_port(), free_port()
    credential = base64.b64encode(f"signoff:{password}".encode()).decode()
    store_url, relay_url = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{relay_port}"
    config = (HERE / "clickhouse.xml").read_text().format(port=store_port, password=password)
    (folder / "clickhouse.xml").write_text(config)
    stream = documented("toml").replace(":8123", f":{store_port}").replace("clickhouse.internal", "localhost")
    (folder / "signoff.toml").write_text(RULES + stream)
    # A rule decides every request, so this Slack never needs to answer.
    slack = cleanup.enter_context(socket.socket())
    slack.bind(("127.0.0.1", 0))
    env = {
        "SIGNOFF_LISTEN": f"127.0.0.1:{relay_port}",
        "SLACK_API_URL": f"http://127.0.0.1:{slack.getsockname()[1]}/",
        "SLACK_BOT_TOKEN": "xoxb-unused",
        "SLACK_SIGNING_SECRET": secrets.token_hex(16),
        "CLICKHOUSE_AUTHORIZATION": f"Basic {credential}",
    }
    start_store = ["clickhouse-server", "--config-file=clickhouse.xml"]
    store = Server(start_store, folder, {"PATH": os.environ["PATH"]}, f"{store_url}/ping")
    relay = Server([SIGNOFF, "serve"], folder, env, f"{relay_url}/readyz")

    def signoff(*args: str) -> str:
        return subprocess.check_output([SIGNOFF, *args], cwd=folder, env=env, text=True)

    def query(sql: str) -> str:
        return call(f"{store_url}/?output_format_json_quote_64bit_integers=0", f"Basic {credential}", sql)

    def ask(count: int) -> None:
        for index in range(count):
            request = {"tool": f'read_"größe"\\{index}', "arguments": {"order": index}}
            call(f"{relay_url}/v1/approvals", f"Bearer {agent}", json.dumps(request))

    def check_table() -> None:
        events = [json.loads(line) for line in signoff("events").splitlines()]
        newest = "SELECT max(seq) FROM signoff_events"
        wait_until("the newest event", lambda: query(newest).strip() == str(len(events)))
        rows = query("SELECT * FROM signoff_events FINAL ORDER BY seq FORMAT JSONEachRow").splitlines()
        assert [json.loads(row) for row in rows] == [{key: it[key] for key in COLUMNS} for it in events]
        print(f"ClickHouse has all {len(events)} events")

    for server in [store, relay]:
        cleanup.callback(server.kill)
    store.start()
    query(documented("sql"))
    relay.start()
    agent = json.loads(signoff("token", "create", "reader", "--json"))["token"]
    ask(50)
    check_table()

    store.kill()
    ask(50)
    wait_until("the stream to fail", lambda: "a stream failed" in relay.log.read_text())
    store.start()
    check_table()

    ask(50)
    relay.kill()
    signoff("token", "create", "made-while-it-was-down")
    relay.start()
    ask(50)
    check_table()
    assert credential not in relay.log.read_text()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        try:
            check(Path(folder), cleanup)
        except Exception:
            for log in Path(folder).glob("*.log"):
                print(f"--- {log.name}\n{log.read_text()}")
            raise


if __name__ == "__main__":
    main()
