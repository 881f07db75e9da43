"""A real Kubernetes API server and its etcd, on loopback, with no nodes."""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

# No test should come near this; it only ends one that hangs.
PATIENCE_SECONDS = 180


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(is_done):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def attempt(self, *command, stdin=None):
        return subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True)

    def run(self, *command, stdin=None):
        done = self.attempt(*command, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, kind, name):
        return json.loads(self.run("kubectl", "get", kind, name, "--output=json"))

    def enter_new_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        self.run("kubectl", "create", "namespace", name)
        self.run("kubectl", "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        self.run("kubectl", "config", "set-context", "--current", f"--namespace={name}")
        # A controller would make this account, and none runs.
        self.run("kubectl", "create", "serviceaccount", "default")


@contextmanager
def start(folder):
    cluster = Cluster(folder)
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    key, users = folder / "accounts.key", folder / "users.csv"
    users.write_text(f"{token},admin,admin,system:masters\n")
    cluster.run("openssl", "genrsa", "-out", key, "2048")
    store = [
        "etcd",
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    server = [
        "kube-apiserver",
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={users}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        f"--service-account-issuer=https://127.0.0.1:{port}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    ]
    address = [f"--server=https://127.0.0.1:{port}", f"--certificate-authority={folder}/apiserver.crt"]
    cluster.run("kubectl", "config", "set-cluster", "test", *address)
    cluster.run("kubectl", "config", "set-credentials", "admin", f"--token={token}")
    cluster.run("kubectl", "config", "set-context", "test", "--cluster=test", "--user=admin")
    cluster.run("kubectl", "config", "use-context", "test")
    with ExitStack() as stack:
        for command in (store, server):
            stack.enter_context(running(command, env=cluster.env))
        eventually(lambda: cluster.attempt("kubectl", "get", "--raw=/readyz").returncode == 0)
        yield cluster
