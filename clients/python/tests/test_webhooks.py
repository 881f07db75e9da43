"""Events as the relay really signs them."""

import time

import pytest

from harness import LEAD, Delivery, Relay, receiver
from signoff import InvalidWebhook, verify_webhook


@pytest.fixture(scope="module")
def delivery(relay: Relay) -> Delivery:
    with receiver() as (url, deliveries):
        relay.press(relay.client.create(title="Refund", callback_url=url).id, "reject", note="Ça non.")
        return deliveries.get()


def test_an_event_is_verified_and_read(relay: Relay, delivery: Delivery) -> None:
    headers, body = delivery

    event = verify_webhook(relay.webhook_secret, {name.title(): headers[name] for name in headers}, body)

    assert (event.id, event.type) == (headers["webhook-id"], "approval.rejected")
    assert (event.approval.note, event.approval.reviews[0].reviewer.id) == ("Ça non.", LEAD)


def test_a_decoded_body_or_an_unset_secret_is_named(relay: Relay, delivery: Delivery) -> None:
    headers, body = delivery

    with pytest.raises(TypeError, match="bytes as they arrived, not str"):
        verify_webhook(relay.webhook_secret, headers, body.decode())  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="whsec_"):
        verify_webhook(None, headers, body)  # type: ignore[arg-type]


def test_one_good_signature_of_several_is_enough(relay: Relay, delivery: Delivery) -> None:
    headers, body = delivery
    rotating = {**headers, "webhook-signature": "v1,b2xk " + headers["webhook-signature"]}

    assert verify_webhook(relay.webhook_secret, rotating, body).approval.status == "rejected"


@pytest.mark.parametrize("name", ["webhook-id", "webhook-timestamp", "webhook-signature"])
@pytest.mark.parametrize("value", [None, "", "1", "v1,é"])
def test_a_wrong_header_is_refused(relay: Relay, delivery: Delivery, name: str, value: str | None) -> None:
    headers, body = delivery
    changed = {key: text for key, text in {**headers, name: value}.items() if text is not None}

    with pytest.raises(InvalidWebhook):
        verify_webhook(relay.webhook_secret, changed, body)


def test_an_edited_body_and_another_secret_are_refused(relay: Relay, delivery: Delivery) -> None:
    headers, body = delivery

    with pytest.raises(InvalidWebhook, match="no signature matches"):
        verify_webhook(relay.webhook_secret, headers, body.replace(b"rejected", b"approved"))
    with pytest.raises(InvalidWebhook, match="no signature matches"):
        verify_webhook("whsec_b3RoZXI=", headers, body)


@pytest.mark.parametrize("shift", [-301, 301])
def test_a_time_far_from_now_is_refused(
    relay: Relay, delivery: Delivery, monkeypatch: pytest.MonkeyPatch, shift: int
) -> None:
    monkeypatch.setattr(time, "time", lambda: int(delivery[0]["webhook-timestamp"]) + shift)

    with pytest.raises(InvalidWebhook, match="300 seconds"):
        verify_webhook(relay.webhook_secret, *delivery)


@pytest.mark.parametrize("secret", ["", "whsec_", "sgo_a-token"])
def test_a_secret_that_is_none_is_the_callers_mistake(delivery: Delivery, secret: str) -> None:
    with pytest.raises(ValueError, match="whsec_"):
        verify_webhook(secret, *delivery)
