"""Run by .ci/python, outside the checkout, in an environment that holds only the wheel."""

import asyncio
import sys
from pathlib import Path

import signoff
from harness import Relay, in_background

installed = Path(signoff.__file__).parent
assert installed.is_relative_to(sys.prefix), installed
assert (installed / "py.typed").exists()

try:
    print(signoff.crewai)
except ModuleNotFoundError as error:
    print(f"Without the extra: {error}")
else:
    sys.exit("the wheel brought CrewAI with it")


async def act(url: str, token: str) -> str:
    async with signoff.AsyncSignoff(url, token) as client, client.gate(title="Ship it?") as approval:
        return approval.id


with Relay(Path(sys.argv[1]), Path.cwd(), Path("rules.toml")) as relay:
    acting = in_background(lambda: asyncio.run(act(relay.url, relay.token)))
    relay.press(relay.pending(title="Ship it?").id, "approve")
    assert relay.client.get(acting.result(timeout=60)).raw["outcome"]["status"] == "succeeded"
print("The wheel works.")
