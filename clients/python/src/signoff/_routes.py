"""The agent's routes, one plan each."""

from __future__ import annotations

import os
import uuid
from typing import TYPE_CHECKING, Any

import httpx

from ._errors import ProtocolError
from ._models import Approval, OutcomeStatus, Page, Status, parse
from ._request import RequestFields, present
from ._steps import Plan, Send, exchange

if TYPE_CHECKING:
    from typing_extensions import Unpack

REPLY_TIMEOUT = 10.0
LONGEST_POLL = 60.0


class Routes:
    """Where the relay is, who calls it, and for how long a failing call is retried."""

    def __init__(self, url: str | None, token: str | None, retry_for: float) -> None:
        self.url = _setting(url, "url", "SIGNOFF_URL").rstrip("/")
        self.token = _header_value(_setting(token, "token", "SIGNOFF_TOKEN"), "the token")
        self.retry_for = retry_for
        address = httpx.URL(self.url)
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError("the relay's URL must begin with http:// or https:// and name a host")

    def retrying_for(self, seconds: float) -> Routes:
        return Routes(self.url, self.token, seconds)

    def create(self, *, key: str | None = None, **fields: Unpack[RequestFields]) -> Plan[Approval]:
        """Asks, without waiting. With the same `key`, a later run finds the same request."""
        reply = yield from self._call("POST", "", key=new_key() if key is None else key, json=present(fields))
        return parse(Approval, reply)

    def get(self, approval_id: str, *, wait: float = 0) -> Plan[Approval]:
        """The request now, or as soon as it ends within `wait` seconds (60 at most)."""
        wait = min(wait, LONGEST_POLL)
        params = {"wait": f"{wait * 1000:.0f}ms"} if wait > 0 else None
        return self._about(approval_id, "GET", "", params=params, timeout=REPLY_TIMEOUT + max(wait, 0))

    def list(
        self,
        *,
        status: Status | None = None,
        task_id: str | None = None,
        unclaimed: bool = False,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Plan[Page]:
        """One page of this agent's requests, newest first."""
        filters = {"status": status, "task_id": task_id, "unclaimed": unclaimed or None}
        reply = yield from self._call(
            "GET", "", params=present({**filters, "limit": limit, "cursor": cursor})
        )
        return parse(Page, reply)

    def cancel(self, approval_id: str, *, note: str | None = None) -> Plan[Approval]:
        """Withdraws a pending request."""
        return self._about(approval_id, "POST", "/cancel", json=present({"note": note}))

    def consume(self, approval_id: str, *, fingerprint: str | None = None) -> Plan[Approval]:
        """Takes the permission to act. It succeeds once, for one caller."""
        body = present({"fingerprint": fingerprint})
        approval = yield from self._about(approval_id, "POST", "/consume", key=new_key(), json=body)
        if approval.status != "approved" or approval.consumed_at is None:
            raise ProtocolError("the reply does not show the approval as consumed")
        return approval

    def claim(self, approval_id: str) -> Plan[Approval]:
        """Makes the caller the one worker that handles this ending. It permits nothing."""
        approval = yield from self._about(approval_id, "POST", "/claim", key=new_key())
        if approval.claimed_at is None:
            raise ProtocolError("the reply does not show the request as claimed")
        return approval

    def report_outcome(
        self,
        approval_id: str,
        status: OutcomeStatus,
        *,
        note: str | None = None,
        duration_ms: int | None = None,
    ) -> Plan[Approval]:
        """Says how the approved action went. The card shows it."""
        body = present({"status": status, "note": note, "duration_ms": duration_ms})
        return self._about(approval_id, "POST", "/outcome", json=body)

    def _about(self, approval_id: str, method: str, action: str, **options: Any) -> Plan[Approval]:
        try:
            wanted = str(uuid.UUID(approval_id))
        except ValueError:
            raise ValueError(f"{approval_id!r} is not a request's id, which is a UUID") from None
        approval = parse(Approval, (yield from self._call(method, f"/{wanted}{action}", **options)))
        if approval.id != wanted:
            raise ProtocolError("the reply is about another request")
        return approval

    def _call(self, method: str, path: str, key: str | None = None, **options: Any) -> Plan[Any]:
        headers = {"Authorization": f"Bearer {self.token}", "User-Agent": "signoff-python"}
        if key is not None:
            headers["Idempotency-Key"] = _header_value(key, "key")
        options = {"headers": headers, "timeout": REPLY_TIMEOUT, "follow_redirects": False, **options}
        return exchange(Send(method, f"{self.url}/v1/approvals{path}", options), self.retry_for)


def new_key() -> str:
    return str(uuid.uuid4())


def _setting(given: str | None, name: str, variable: str) -> str:
    value = (os.environ.get(variable, "") if given is None else given).strip()
    if not value:
        raise ValueError(f"pass {name} or set {variable}; `signoff dev` prints one to try")
    return value


def _header_value(text: str, what: str) -> str:
    if not (text and text == text.strip() and text.isascii() and text.isprintable()):
        raise ValueError(f"{what} must be printable ASCII, not empty and with no space at either end")
    return text
