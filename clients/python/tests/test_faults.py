"""Lost replies, outages and wrong replies. None of them is a yes."""

import threading
from collections.abc import Callable

import httpx
import pytest

from harness import Relay, Wire, closed_port, eventually, in_background
from signoff import AsyncSignoff, Signoff, SignoffError, Unavailable

Fault = Callable[[httpx.Request, httpx.Response], httpx.Response]


def through(relay: Relay, fault: Fault, retry_for: float = 30) -> Signoff:
    return Signoff(relay.url, relay.token, retry_for=retry_for, http=httpx.Client(transport=Wire(fault)))


def action(request: httpx.Request) -> str:
    return request.url.path.rpartition("/")[2]


@pytest.mark.parametrize("status", [None, 408, 429, 502, 503])
def test_each_lost_reply_is_recovered_under_its_key(relay: Relay, title: str, status: int | None) -> None:
    sent: list[tuple[str, str | None]] = []

    def lose_each_first_reply(request: httpx.Request, response: httpx.Response) -> httpx.Response:
        sent.append((action(request), request.headers.get("Idempotency-Key")))
        if len(sent) % 2 == 0:
            return response
        if status is None:
            raise httpx.ReadError("lost")
        return httpx.Response(status)

    client = through(relay, lose_each_first_reply)
    with client.gate(title=title, tool="read_order") as approval:
        client.claim(approval.id)

    assert [name for name, _ in sent[::2]] == ["approvals", "consume", "claim", "outcome"]
    assert sent[::2] == sent[1::2]
    (stored,) = relay.requests(title=title)
    assert stored.raw["outcome"]["status"] == "succeeded"


def test_a_gate_waits_through_a_restart(relay: Relay, title: str, caplog: pytest.LogCaptureFixture) -> None:
    polling = threading.Event()

    def notice_the_poll(request: httpx.Request) -> None:
        if request.method == "GET":
            polling.set()

    # While it waits, the request's deadline bounds the retries, and `retry_for` does not.
    http = httpx.Client(event_hooks={"request": [notice_the_poll]})
    client = Signoff(relay.url, relay.token, retry_for=0, http=http)

    def act() -> str:
        with client.gate(title=title):
            return "ran"

    running = in_background(act)
    polling.wait()
    relay.kill()
    eventually(lambda: "retrying" in caplog.text or running.done())
    relay.start()
    relay.press(relay.pending(title=title).id, "approve")

    assert running.result() == "ran"
    assert relay.token not in caplog.text


def test_a_relay_that_is_down_runs_nothing() -> None:
    with closed_port() as port:
        client = Signoff(f"http://127.0.0.1:{port}", "token", retry_for=0.3)
        with pytest.raises(Unavailable, match=f"127.0.0.1:{port}"), client.gate(title="Refund"):
            pytest.fail("the block ran")


@pytest.mark.anyio
async def test_a_relay_that_is_down_runs_nothing_async() -> None:
    with closed_port() as port:
        async with AsyncSignoff(f"http://127.0.0.1:{port}", "token", retry_for=0.3) as client:
            with pytest.raises(Unavailable):
                async with client.gate(title="Refund"):
                    pytest.fail("the block ran")


WRONG_REPLIES: dict[str, Callable[[httpx.Response], httpx.Response]] = {
    "a web page": lambda _: httpx.Response(200, text="<h1>Sign in</h1>"),
    "empty": lambda _: httpx.Response(204),
    "only a status": lambda _: httpx.Response(200, json={"status": "approved"}),
    "a list": lambda _: httpx.Response(200, json=[]),
    "a redirect": lambda _: httpx.Response(307, headers={"Location": "/login"}),
    "forbidden": lambda _: httpx.Response(403, json={"error": "no"}),
    "broken": lambda real: httpx.Response(500, json=real.json()),
    "an unknown status": lambda real: httpx.Response(200, json={**real.json(), "status": "maybe"}),
}
WRONG_CONSUMES: dict[str, Callable[[httpx.Response], httpx.Response]] = {
    "not consumed": lambda real: httpx.Response(200, json={**real.json(), "consumed_at": None}),
    "another request": lambda real: httpx.Response(200, json={**real.json(), "id": "another"}),
}


@pytest.mark.parametrize(
    ("step", "kind"),
    [("approvals", kind) for kind in WRONG_REPLIES]
    + [("consume", kind) for kind in WRONG_REPLIES | WRONG_CONSUMES],
)
def test_a_wrong_reply_runs_nothing(relay: Relay, step: str, kind: str) -> None:
    spoil = (WRONG_REPLIES | WRONG_CONSUMES)[kind]
    client = through(relay, lambda request, real: spoil(real) if action(request) == step else real, 0)

    with pytest.raises(SignoffError), client.gate(tool="read_order"):
        pytest.fail("the block ran")


def test_fields_from_a_newer_relay_are_kept_in_raw(relay: Relay) -> None:
    client = through(relay, lambda _, real: httpx.Response(200, json={**real.json(), "colour": "red"}))

    assert client.create(tool="read_order").raw["colour"] == "red"


def test_a_retry_after_beyond_the_budget_ends_the_retries(relay: Relay) -> None:
    replies = [httpx.Response(429, headers={"Retry-After": "3600"})]

    with pytest.raises(Unavailable, match="429"):
        through(relay, lambda _, __: replies.pop()).list()


def test_a_failed_report_is_not_the_actions_failure(relay: Relay, caplog: pytest.LogCaptureFixture) -> None:
    client = through(relay, lambda sent, real: httpx.Response(503) if action(sent) == "outcome" else real, 0)

    with client.gate(tool="read_order") as approval:
        pass

    assert f"could not report the outcome of request {approval.number}" in caplog.text


def test_an_interrupted_create_is_found_and_cancelled(relay: Relay, title: str) -> None:
    interruptions = [KeyboardInterrupt()]

    def interrupt_once(_: httpx.Request, response: httpx.Response) -> httpx.Response:
        if interruptions:
            raise interruptions.pop()
        return response

    with pytest.raises(KeyboardInterrupt):
        through(relay, interrupt_once).ask(title=title)

    assert [one.status for one in relay.requests(title=title)] == ["cancelled"]
