"""`signoff serve` behind TLS, with a real OpenID provider and just enough of Slack. All of it is on loopback.

`signoff dev` cannot be used here, because it has neither TLS nor single sign-on.
"""

import base64
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

PROVIDER = Path(__file__).parent.parent / "sso" / "provider.js"
SECRET = "a secret: with+signs%"
LEAD = {
    "id": "U0TEAMLEAD",
    "team_id": "T1",
    "real_name": "Team Lead",
    "profile": {"email": "lead@example.com"},
}
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
    "-subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
)
SETTINGS = """
public_url = "{url}"
tls = {{ cert = "cert.pem", key = "key.pem" }}
default = {{ channel = "C0APPROVALS", reviewers = ["lead@example.com"] }}
sso = {{ issuer = "{issuer}", client_id = "signoff", auditors = ["group:compliance"] }}
"""


class Slack(BaseHTTPRequestHandler):
    """Knows one person, and takes every card."""

    def do_POST(self) -> None:
        sent = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        answer = {"ok": True, "team_id": "T1", "channel": "C0APPROVALS", "ts": "1.1", "user": LEAD}
        if "/users." in self.path and not {"U0TEAMLEAD", "lead@example.com"} & set(sent.values()):
            answer = {"ok": False, "error": "users_not_found"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


class Site:
    """Whatever it starts is stopped when `stack` closes."""

    def __init__(self, stack: ExitStack, folder: Path, algorithm: str) -> None:
        self._stack, self._folder = stack, folder
        self._binary = str(Path(os.environ["SIGNOFF_BIN"]).resolve())
        slack = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Slack))
        threading.Thread(target=slack.serve_forever, daemon=True).start()
        stack.callback(slack.shutdown)
        self._environment = {
            "SLACK_API_URL": f"http://127.0.0.1:{slack.server_port}/",
            "SLACK_BOT_TOKEN": "xoxb-test",
            "SLACK_SIGNING_SECRET": "0" * 32,
            "SIGNOFF_SSO_SECRET": SECRET,
            "SIGNOFF_SECRET_KEY": base64.b64encode(os.urandom(32)).decode(),
        }
        # The provider must know the relay's address before the relay can know the provider's.
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            address = f"127.0.0.1:{reserved.getsockname()[1]}"
            self.url = f"https://{address}"
            command = ["node", str(PROVIDER), f"{self.url}/console/sso/callback", SECRET, algorithm]
            self.provider = self._keep(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            assert self.provider.stdout
            self.issuer = next(line for line in self.provider.stdout if line.startswith("http")).strip()
        subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
        (folder / "signoff.toml").write_text(SETTINGS.format(url=self.url, issuer=self.issuer))
        self.serve(SIGNOFF_LISTEN=address)

    def serve(self, **variables: str) -> str:
        """Starts a replica, and returns its URL."""
        environment = self._environment | {"SIGNOFF_LISTEN": "127.0.0.1:0"} | variables
        log = self._folder / f"{time.monotonic_ns()}.log"
        with log.open("w") as sink:
            command = [self._binary, "serve"]
            relay = self._keep(
                subprocess.Popen(command, cwd=self._folder, env=environment, stderr=sink, text=True)
            )
        while relay.poll() is None:
            for line in log.read_text().splitlines(keepends=True):
                if '"listening"' in line and line.endswith("\n"):
                    return str(json.loads(line)["url"])
            time.sleep(0.05)
        raise AssertionError(log.read_text())

    def run(self, *arguments: str) -> str:
        command = [self._binary, *arguments]
        ran = subprocess.run(
            command, cwd=self._folder, env=self._environment, capture_output=True, text=True, check=False
        )
        return ran.stdout + ran.stderr

    def token(self, name: str, *options: str) -> str:
        return str(json.loads(self.run("token", "create", name, "--json", *options))["token"])

    def _keep(self, process: subprocess.Popen[str]) -> subprocess.Popen[str]:
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process
