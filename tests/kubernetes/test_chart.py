"""The Helm chart, installed with the files that its page in the docs gives."""

import base64
import json
import os
import re
import secrets
import socket
import tomllib
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
from cluster import eventually, start
from node import BINARY, Pod

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/signoff"
READS = '\n[[rules]]\nname = "reads"\ntool = ["read"]\ndecide = "approve"\n'


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)[1]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with start(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(server):
    server.enter_new_namespace()
    return server


@pytest.fixture
def secret(cluster):
    """The relay's Secret, with a schema of its own, and a Slack that is a closed port of ours."""
    url, schema = os.environ["SIGNOFF_TEST_POSTGRES"], f"chart_{secrets.token_hex(4)}"
    cluster.run("psql", url, "--command", f"CREATE SCHEMA {schema}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        values = {
            "SIGNOFF_DATABASE_URL": f"{url}?options=-csearch_path%3D{schema}",
            "SIGNOFF_SECRET_KEY": base64.b64encode(secrets.token_bytes(32)).decode() + "\n",
            "SLACK_API_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/",
            "SLACK_BOT_TOKEN": "xoxb-test",
            "SLACK_SIGNING_SECRET": secrets.token_hex(16),
        }
        literals = (f"--from-literal={name}={value}" for name, value in values.items())
        cluster.run("kubectl", "create", "secret", "generic", "signoff", *literals)
        yield values
    cluster.run("psql", url, "--command", f"DROP SCHEMA {schema} CASCADE")


def values(cluster, rules):
    (cluster.folder / "values.yaml").write_text(example("yaml"))
    (cluster.folder / "rules.toml").write_bytes(rules.encode())
    return [f"--values={cluster.folder}/values.yaml", f"--set-file=rules={cluster.folder}/rules.toml"]


def install(cluster, rules, *options):
    """Returns the template of the pods."""
    cluster.run("helm", "upgrade", "--install", "signoff", CHART, *values(cluster, rules), *options)
    return cluster.get("deployment", "signoff")["spec"]["template"]


def admission(cluster, template):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "p-"}, "spec": template["spec"]}
    return cluster.attempt("kubectl", "create", "--filename=-", stdin=json.dumps(pod))


def test_the_chart_passes_lint_and_has_the_relays_version(cluster):
    cluster.run("helm", "lint", "--strict", CHART, *values(cluster, example("toml")))
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    assert f"appVersion: {version}\n" in (CHART / "Chart.yaml").read_text()


def test_the_server_knows_every_field_with_every_option_set(cluster):
    options = {
        "image": {"pullSecrets": ["registry"]},
        "ingress": {"className": "public", "annotations": {"timeout": "90"}},
        "env": [{"name": "SSL_CERT_FILE", "value": "/authority/ca.pem"}],
        "volumes": [{"name": "authority", "configMap": {"name": "authority"}}],
        "volumeMounts": [{"name": "authority", "mountPath": "/authority"}],
        "podAnnotations": {"team": "platform"},
        "nodeSelector": {"pool": "tools"},
        "tolerations": [{"key": "tools", "operator": "Exists"}],
    }
    given = [*values(cluster, example("toml")), "--values=-"]
    rendered = cluster.run("helm", "template", "other", CHART, *given, stdin=json.dumps(options))
    made = cluster.run("kubectl", "create", "--validate=strict", "--filename=-", "-oname", stdin=rendered)
    kinds = ["configmap", "deployment", "ingress", "poddisruptionbudget", "service"]
    assert sorted(re.findall(r"^(\w+).*/other-signoff$", made, re.MULTILINE)) == kinds


def test_the_restricted_standard_admits_the_pod_and_would_refuse_root(cluster):
    assert admission(cluster, install(cluster, example("toml"))).stderr == ""
    as_root = install(cluster, example("toml"), "--set=podSecurityContext.runAsUser=0")
    assert "violates PodSecurity" in admission(cluster, as_root).stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=replica=3", "replica"),
        ("--set=image.repository=", "set image.repository"),
        ("--set=ingress.host=", "set ingress.host"),
        ("--set=existingConfigMap=mine", "not both"),
    ],
)
def test_a_mistake_in_the_values_is_named(cluster, option, message):
    done = cluster.attempt("helm", "template", CHART, *values(cluster, example("toml")), option)
    assert done.returncode != 0
    assert message in done.stderr


def test_new_settings_replace_the_pods_and_new_rules_do_not(cluster):
    first = install(cluster, example("toml"))
    assert install(cluster, example("toml") + READS) == first
    assert install(cluster, example("toml"), "--set=settings=# other") != first


def test_rules_reach_the_file_unchanged_however_they_were_saved(cluster):
    rules = example("toml") + READS + 'when = """\n\targuments.path == "{{ é \\\\ <b>"\n"""\n'
    install(cluster, "\ufeff" + rules.replace("\n", "\r\n"))
    written = tomllib.loads(cluster.get("configmap", "signoff")["data"]["signoff.toml"])
    settings = {"watch_config": True, "public_url": "https://signoff.example.com"}
    assert written == settings | tomllib.loads(rules)


def test_two_pods_share_tokens_and_reload_the_rules(cluster, secret, tmp_path):
    spec = install(cluster, example("toml"))["spec"]
    assert secret["SLACK_BOT_TOKEN"] not in cluster.run("helm", "get", "all", "signoff")
    first, second = (Pod(cluster, spec, tmp_path / name) for name in ("first", "second"))

    def make_token(*words):
        made = first.execute("env", "SIGNOFF_OPERATOR=ana", BINARY, "token", "create", "--json", *words)
        return json.loads(made)["token"]

    def status(pod):
        request = {"description": "Read a file", "tool": "read", "arguments": {}}
        return json.loads(pod.call("/v1/approvals", agent, request))["status"]

    with first.started(), second.started():
        agent = secrets.token_hex(32)
        first.execute(BINARY, "token", "create", "bot", "--from-file", "/dev/stdin", stdin=agent + "\n")
        assert status(second) == "pending"

        install(cluster, example("toml") + READS)
        for pod in (first, second):
            pod.update_volumes()
            eventually(lambda pod=pod: status(pod) == "approved")

        monitor, auditor = make_token("prometheus", "--role=monitor"), make_token("audit", "--role=auditor")
        assert b"signoff_last_reload_failed 0" in second.call("/metrics", monitor)
        workbook = zipfile.ZipFile(BytesIO(second.call("/v1/history?format=xlsx", auditor)))
        assert b"Read a file" in workbook.read("xl/worksheets/sheet1.xml")
        second.execute(BINARY, "verify")
