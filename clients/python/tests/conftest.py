import os
import runpy
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Relay, built_binary
from signoff import Signoff

HERE = Path(__file__).parent
BINARY = built_binary()
POSTGRES = os.environ.get("SIGNOFF_TEST_POSTGRES")
SCRATCH = tempfile.TemporaryDirectory(prefix="signoff-tests-")
REFUSED_HOSTS = Path(SCRATCH.name, "refused-hosts")

# Before any test imports CrewAI, and inherited by the examples: no real model, proxy, tracing or relay.
for name in list(os.environ):
    is_a_setting = name.startswith(("SIGNOFF_", "EXAMPLE_", "CREWAI_", "LANGSMITH_", "LANGCHAIN_"))
    if is_a_setting or name.upper().endswith(("_API_KEY", "_PROXY")):
        del os.environ[name]
os.environ |= {
    "PYTHONPATH": str(HERE / "offline"),
    "REFUSED_HOSTS": str(REFUSED_HOSTS),
    "HOME": SCRATCH.name,
    "XDG_DATA_HOME": SCRATCH.name,
}
runpy.run_path(str(HERE / "offline/sitecustomize.py"))
# The examples must turn telemetry off themselves, so they get the environment as it is before this.
EXAMPLES_ENVIRONMENT = dict(os.environ)
runpy.run_path(str(HERE.parents[2] / "examples/__init__.py"))


@pytest.fixture(autouse=True)
def only_loopback() -> Iterator[None]:
    REFUSED_HOSTS.write_text("")
    yield
    assert REFUSED_HOSTS.read_text() == ""


@pytest.fixture(scope="module")
def relay(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Relay]:
    with Relay(BINARY, tmp_path_factory.mktemp("relay"), HERE / "rules.toml") as running:
        yield running


@pytest.fixture
def client(relay: Relay) -> Signoff:
    return relay.client


@pytest.fixture
def title() -> str:
    """Tells one test's requests from the others'."""
    return f"Refund {uuid.uuid4()}"


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"
