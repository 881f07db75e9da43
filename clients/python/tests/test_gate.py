"""The block runs once if approved, and otherwise not at all."""

import asyncio
import signal
import subprocess
import sys
from typing import Any

import anyio
import pytest

from harness import Relay, in_background
from signoff import Approval, AsyncSignoff, NotApproved, Signoff, StillPending


def gated(client: Signoff, **fields: Any) -> Approval:
    with client.gate(**fields) as approval:
        return approval


def test_the_block_runs_consumed_and_its_success_is_reported(relay: Relay, title: str) -> None:
    running = in_background(lambda: gated(relay.client, title=title))
    asked = relay.pending(title=title)
    assert not running.done()

    relay.press(asked.id, "approve")

    assert running.result().consumed_at
    assert relay.client.get(asked.id).raw["outcome"]["status"] == "succeeded"


def test_a_failure_is_raised_and_reported_without_its_text(relay: Relay, title: str) -> None:
    with pytest.raises(OSError, match="hunter2"), relay.client.gate(title=title, tool="read_order"):
        raise OSError("the password hunter2 is wrong")

    outcome = relay.requests(title=title)[0].raw["outcome"]
    assert (outcome["status"], outcome["note"]) == ("failed", "OSError")


@pytest.mark.parametrize("kind", [Signoff, AsyncSignoff])
def test_a_gate_is_not_a_decorator(kind: Any) -> None:
    async def act() -> None: ...

    with pytest.raises(TypeError, match="not callable"):
        kind("http://127.0.0.1:1", "sgo_unused").gate(title="Act?")(act)


def test_the_blocks_own_report_stands(client: Signoff, caplog: pytest.LogCaptureFixture) -> None:
    with client.gate(tool="read_order") as approval:
        client.report_outcome(approval.id, "failed", note="Half of it ran.")

    assert client.get(approval.id).raw["outcome"]["note"] == "Half of it ran."
    assert caplog.messages == []


def test_a_rejection_carries_its_note(relay: Relay, title: str) -> None:
    running = in_background(lambda: gated(relay.client, title=title))

    relay.press(relay.pending(title=title).id, "reject", note="金額が違います。\n再確認を。")

    with pytest.raises(NotApproved) as refusal:
        running.result()
    assert (refusal.value.reason, refusal.value.approval.note) == ("rejected", "金額が違います。\n再確認を。")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"tool": "drop_database"}, "rejected"), ({"title": "Refund", "timeout": "100ms"}, "expired")],
)
def test_other_endings_run_nothing(client: Signoff, fields: dict[str, str], reason: str) -> None:
    with pytest.raises(NotApproved) as refusal:
        gated(client, **fields)

    assert refusal.value.reason == reason


def test_an_approval_that_is_too_old_runs_nothing(relay: Relay, client: Signoff, title: str) -> None:
    relay.press(client.create(key=title, tool="fleeting").id, "approve")

    with pytest.raises(NotApproved) as refusal:
        gated(client, key=title, tool="fleeting")

    assert refusal.value.reason == "approval_expired"


def test_of_many_gates_with_one_key_one_runs(relay: Relay, client: Signoff, title: str) -> None:
    gates = [in_background(lambda: gated(client, key=title, title=title)) for _ in range(8)]

    relay.press(relay.pending(title=title).id, "approve")

    errors = [gate.exception() for gate in gates]
    assert errors.count(None) == 1
    assert [error.reason for error in errors if isinstance(error, NotApproved)] == ["already_consumed"] * 7


def test_the_wait_limit_cancels(relay: Relay, title: str) -> None:
    with pytest.raises(StillPending):
        gated(relay.client, title=title, wait_limit=0.1)

    assert relay.requests(title=title)[0].status == "cancelled"


def test_ctrl_c_cancels(relay: Relay, title: str) -> None:
    code = (
        "import signal, signoff, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with signoff.Signoff(*sys.argv[1:3]).gate(title=sys.argv[3]): print('ran')"
    )
    command = [sys.executable, "-c", code, relay.url, relay.token, title]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as agent:
        asked = relay.pending(title=title)
        agent.send_signal(signal.SIGINT)
        assert agent.communicate()[0] == b""

    assert relay.client.get(asked.id).status == "cancelled"


async def gated_async(relay: Relay, **fields: Any) -> Approval:
    async with AsyncSignoff(relay.url, relay.token) as client, client.gate(**fields) as approval:
        return approval


@pytest.mark.anyio
async def test_async_gates_wait_side_by_side(relay: Relay, title: str) -> None:
    yes, no = (asyncio.create_task(gated_async(relay, title=title, tool=tool)) for tool in ("yes", "no"))

    for tool, button in (("no", "reject"), ("yes", "approve")):
        asked = await asyncio.to_thread(relay.pending, title=title, tool=tool)
        await asyncio.to_thread(relay.press, asked.id, button)

    assert relay.client.get((await yes).id).raw["outcome"]["status"] == "succeeded"
    with pytest.raises(NotApproved, match="rejected"):
        await no


@pytest.mark.anyio
async def test_cancelling_a_task_cancels_its_request(relay: Relay, title: str) -> None:
    task = asyncio.create_task(gated_async(relay, title=title))
    asked = await asyncio.to_thread(relay.pending, title=title)

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert relay.client.get(asked.id).status == "cancelled"


@pytest.mark.anyio
async def test_cancelling_an_anyio_scope_cancels_its_request(relay: Relay, title: str) -> None:
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: gated_async(relay, title=title))
        asked = await asyncio.to_thread(relay.pending, title=title)
        group.cancel_scope.cancel()

    assert relay.client.get(asked.id).status == "cancelled"


@pytest.mark.anyio
async def test_a_block_that_is_cancelled_is_reported_as_failed(relay: Relay) -> None:
    async with AsyncSignoff(relay.url, relay.token) as client:
        with anyio.CancelScope() as scope:
            async with client.gate(tool="read_order") as approval:
                scope.cancel()
                await anyio.sleep_forever()

        assert (await client.get(approval.id)).raw["outcome"]["status"] == "failed"
