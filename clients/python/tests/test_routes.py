"""Each of the agent's routes, and what is refused."""

import pickle
import subprocess
import sys
import uuid
from datetime import timedelta
from typing import Any

import httpx
import jwt
import pytest

import signoff
from harness import LEAD, ROOT, Relay, in_background
from signoff import ApiError, Signoff, StillPending


def test_every_field_comes_back_as_it_was_sent(client: Signoff) -> None:
    fields: dict[str, Any] = {
        "title": "Refund order A17",
        "description": "二重に請求されました。\nSecond line.",
        "tool": "issue_refund",
        "server": "stripe",
        "arguments": {"amount": 2**70, "text": "a\0b", "nothing": None},
        "reasoning": "It was charged twice.",
        "context": [{"title": "Plan", "code": "1. refund", "language": "text"}],
        "priority": "high",
        "requested_by": "support@example.com",
        "reviewers": ["lead@example.com"],
        "approvals": 1,
        "timeout": "90m",
        "task_id": "refund-A17",
        "metadata": {"run": 7},
    }

    approval = client.get(client.create(**fields).id)

    assert {name: getattr(approval, name) for name in fields} == fields
    assert (approval.status, approval.decision, bool(approval)) == ("pending", None, False)


def test_a_timeout_may_be_a_timedelta(client: Signoff, title: str) -> None:
    approval = client.create(title=title, timeout=timedelta(hours=4))

    assert approval.deadline_at - approval.created_at == timedelta(hours=4)


def test_an_approval_is_awaited_consumed_and_reported(relay: Relay, client: Signoff, title: str) -> None:
    asked = client.create(title=title)
    waiting = in_background(lambda: client.wait(asked.id))

    relay.press(asked.id, "approve", note="Go ahead.")

    approval = waiting.result()
    assert (bool(approval), approval.note, approval.reviews[0].reviewer.id) == (True, "Go ahead.", LEAD)
    with pytest.raises(ApiError, match="fingerprint_mismatch"):
        client.consume(asked.id, fingerprint="sha256:" + "0" * 64)
    assert client.consume(asked.id, fingerprint=asked.fingerprint).consumed_at
    with pytest.raises(ApiError, match="already_consumed"):
        client.consume(asked.id)
    outcome = client.report_outcome(asked.id, "failed", note="Declined.", duration_ms=12).outcome
    assert outcome
    assert (outcome.status, outcome.note, outcome.duration_ms) == ("failed", "Declined.", 12)


def test_an_ending_is_claimed_once(client: Signoff, title: str) -> None:
    asked = client.create(title=title, task_id=title)
    with pytest.raises(ApiError, match="still_pending"):
        client.claim(asked.id)

    assert client.cancel(asked.id, note="Not needed.").note == "Not needed."

    assert [one.id for one in client.list(task_id=title, unclaimed=True).data] == [asked.id]
    assert client.claim(asked.id).claimed_at
    assert client.list(task_id=title, unclaimed=True).data == []
    with pytest.raises(ApiError, match="already_claimed"):
        client.claim(asked.id)


def test_a_list_is_read_page_by_page(client: Signoff, title: str) -> None:
    ids = [client.create(title=title, task_id=title).id for _ in range(3)]

    first = client.list(task_id=title, status="pending", limit=2)
    last = client.list(task_id=title, status="pending", limit=2, cursor=first.next_cursor)

    assert [one.id for one in first.data + last.data] == ids[::-1]
    assert last.next_cursor is None


def test_a_key_finds_the_same_request_and_refuses_other_content(client: Signoff, title: str) -> None:
    first = client.create(key=title, title=title, arguments={"amount": 10})

    assert client.create(key=title, title=title, arguments={"amount": 10}).id == first.id
    with pytest.raises(ApiError, match="409 idempotency_conflict") as refusal:
        client.create(key=title, title=title, arguments={"amount": 1000})
    assert pickle.loads(pickle.dumps(refusal.value)).approval_id == first.id


def test_an_answer_is_not_a_yes(relay: Relay, client: Signoff, title: str) -> None:
    asking = in_background(
        lambda: client.ask(title=title, question={"type": "choice", "options": [{"id": "eu"}, {"id": "us"}]})
    )

    relay.press(relay.pending(title=title).id, "choice:us")

    answered = asking.result()
    assert (answered.status, answered.answer, bool(answered)) == ("answered", "us", False)


def test_wait_gives_up_without_cancelling(client: Signoff, title: str) -> None:
    asked = client.create(title=title)

    with pytest.raises(StillPending):
        client.wait(asked.id, wait_limit=0.1)

    assert client.get(asked.id).status == "pending"


def test_pyjwt_verifies_a_receipt_with_the_published_keys(relay: Relay, client: Signoff, title: str) -> None:
    asked = client.create(title=title)
    relay.press(asked.id, "reject")
    decision = client.wait(asked.id).decision
    assert decision
    assert decision.receipt

    key = jwt.PyJWKClient(f"{relay.url}/.well-known/jwks.json").get_signing_key_from_jwt(decision.receipt)
    claims = jwt.decode(decision.receipt, key, algorithms=["EdDSA"], subject=asked.id)

    assert (claims["status"], claims["fingerprint"]) == ("rejected", asked.fingerprint)
    assert claims["reviewer"]["id"] == LEAD
    header, _, signature = decision.receipt.split(".")
    edited = jwt.encode({**claims, "status": "approved"}, "", algorithm="none").split(".")[1]
    with pytest.raises(jwt.InvalidSignatureError):
        jwt.decode(f"{header}.{edited}.{signature}", key, algorithms=["EdDSA"])


def test_a_refusal_names_its_cause(relay: Relay, client: Signoff) -> None:
    with pytest.raises(ApiError, match="400 invalid_request") as refusal:
        client.create(title="Refund", timeout="soon")
    assert refusal.value.field == "timeout"
    with pytest.raises(ApiError, match="413 too_large"):
        client.create(title="Refund", description="x" * 600_000)
    with pytest.raises(ApiError, match="404"):
        client.get(str(uuid.uuid4()))
    with Signoff(relay.url, "sgo_wrong") as stranger, pytest.raises(ApiError, match="401"):
        stranger.list()


def test_bad_arguments_are_refused_before_anything_is_sent(relay: Relay) -> None:
    http = httpx.Client(transport=httpx.MockTransport(lambda request: pytest.fail(f"sent {request}")))
    client = Signoff(relay.url, relay.token, http=http)

    with pytest.raises(ValueError, match="UUID"):
        client.get("../history")
    with pytest.raises(ValueError, match="key must be"):
        client.create(key="", title="Refund")
    with pytest.raises(ValueError, match="JSON"):
        client.ask(title="Refund", arguments={"amount": float("nan")})
    with pytest.raises(ValueError, match="never a permission"), client.gate(question={"type": "boolean"}):
        pytest.fail("the block ran")


def test_settings_come_from_the_environment(relay: Relay, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(ValueError, match="SIGNOFF_URL"):
        Signoff()
    with pytest.raises(ValueError, match="must begin with http"):
        Signoff(relay.url.removeprefix("http://"), relay.token)
    monkeypatch.setenv("SIGNOFF_URL", relay.url + "/")
    monkeypatch.setenv("SIGNOFF_TOKEN", relay.token + "\n")

    with Signoff() as client:
        assert client.ask(tool="read_order").rule == "reads"


def test_the_public_names_are_the_documented_ones() -> None:
    manual = (ROOT / "docs/python.md").read_text() + (ROOT / "docs/crewai.md").read_text()

    assert [name for name in signoff.__all__ + signoff.crewai.__all__ if f"`{name}" not in manual] == []


def test_crewai_is_not_imported_until_it_is_used() -> None:
    code = "import signoff, sys; print('crewai' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
