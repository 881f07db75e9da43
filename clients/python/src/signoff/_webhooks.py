"""Checks the relay's events, which are signed as Standard Webhooks."""

import base64
import hmac
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from ._errors import InvalidWebhook, ProtocolError
from ._models import Approval, parse


class Headers(Protocol):
    """A dict, or any web framework's headers."""

    def items(self) -> Iterable[tuple[str, str]]: ...


@dataclass(frozen=True)
class Event:
    """A request ended. `id` is the same in every delivery of the event."""

    id: str
    type: str
    timestamp: datetime
    approval: Approval


def verify_webhook(secret: str, headers: Headers, body: bytes, *, tolerance: float = 300) -> Event:
    """Returns the event, or raises `InvalidWebhook`. `body` is the bytes as they arrived."""
    key = _signing_key(secret)
    if not isinstance(body, bytes | bytearray):
        raise TypeError(f"the body must be the bytes as they arrived, not {type(body).__name__}")
    given = {name.lower(): value for name, value in headers.items()}
    try:
        event_id, sent_at = given["webhook-id"], int(given["webhook-timestamp"])
        signatures = given["webhook-signature"].split()
    except (KeyError, ValueError):
        raise InvalidWebhook(
            "webhook-id, webhook-timestamp or webhook-signature is missing or wrong"
        ) from None
    signed = f"{event_id}.{sent_at}.".encode(errors="replace") + body
    expected = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    if not any(one.isascii() and hmac.compare_digest(expected, one) for one in signatures):
        raise InvalidWebhook("no signature matches; check the secret, and pass the body's exact bytes")
    if not time.time() - tolerance <= sent_at <= time.time() + tolerance:
        raise InvalidWebhook(f"the timestamp is more than {tolerance:g} seconds from this machine's clock")
    try:
        event = json.loads(body)
        return parse(Event, {**event, "id": event_id, "approval": event["data"]})
    except (ValueError, KeyError, TypeError, ProtocolError) as error:
        raise InvalidWebhook("the signature is right, but the event is not the native API's") from error


def _signing_key(secret: str) -> bytes:
    try:
        key = base64.b64decode((secret or "").strip().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    # An empty key would accept events that anyone can sign.
    if not key:
        raise ValueError("the secret must be the whsec_ value that came with the agent's token")
    return key
