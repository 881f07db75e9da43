"""Does a node's work for one pod: bubblewrap runs the binary with the pod's user, variables and volumes."""

import json
import os
import subprocess
import tempfile
import urllib.request
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path

from cluster import eventually, free_port, running

BINARY = "/opt/signoff"


class Pod:
    def __init__(self, cluster, spec, folder):
        self.cluster, self.spec, self.folder = cluster, spec, folder
        (self.container,) = spec["containers"]
        # The pod's own address would be every interface of this machine.
        self.address = f"127.0.0.1:{free_port()}"
        self.env = {**self.variables(), "SIGNOFF_LISTEN": self.address}
        for volume in spec["volumes"]:
            (folder / volume["name"]).mkdir(parents=True)
        self.update_volumes()

    def secret(self, name):
        data = self.cluster.get("secret", name)["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}

    def variables(self):
        found = {}
        for source in self.container["envFrom"]:
            found |= self.secret(source["secretRef"]["name"])
        for variable in self.container["env"]:
            source = variable.get("valueFrom", {}).get("secretKeyRef")
            value = self.secret(source["name"])[source["key"]] if source else variable["value"]
            found[variable["name"]] = value
        return found

    def update_volumes(self):
        """Writes each ConfigMap as a node does: into a new folder, to which a link then turns."""
        for volume in (volume for volume in self.spec["volumes"] if "configMap" in volume):
            mounted = self.folder / volume["name"]
            version = Path(tempfile.mkdtemp(prefix="..", dir=mounted))
            for name, text in self.cluster.get("configmap", volume["configMap"]["name"])["data"].items():
                (version / name).write_bytes(text.encode())
                if not (mounted / name).is_symlink():
                    (mounted / name).symlink_to(f"..data/{name}")
            (mounted / "..next").symlink_to(version.name)
            (mounted / "..next").replace(mounted / "..data")

    def command(self, *words):
        user = self.spec["securityContext"]
        command = ["bwrap", "--die-with-parent", "--unshare-user", "--unshare-pid", "--cap-drop", "ALL"]
        command += ["--uid", str(user["runAsUser"]), "--gid", str(user["runAsGroup"])]
        for folder in ("/usr", "/bin", "/lib", "/lib64", "/etc/ssl"):
            command += ["--ro-bind-try", folder, folder]
        command += ["--ro-bind", Path(os.environ["SIGNOFF_BIN"]).resolve(), BINARY]
        command += ["--proc", "/proc", "--dev", "/dev", "--dir", "/data", "--chdir", "/data"]
        for mount in self.container["volumeMounts"]:
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            command += [kind, self.folder / mount["name"], mount["mountPath"]]
        assert self.container["securityContext"]["readOnlyRootFilesystem"]
        return [*command, "--remount-ro", "/", *words]

    def execute(self, *words, stdin=""):
        done = subprocess.run(self.command(*words), env=self.env, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def call(self, path, token="", body=None):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(f"http://{self.address}{path}", data, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read()

    def passes(self, probe):
        try:
            self.call(self.container[probe]["httpGet"]["path"])
        except OSError:
            return False
        return True

    @contextmanager
    def started(self):
        with running(self.command(BINARY, *self.container["args"]), env=self.env) as process:
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                eventually(lambda probe=probe: process.poll() is not None or self.passes(probe))
            assert process.poll() is None, "the relay ended"
            yield self
