"""Plans that take several calls: waiting, asking, and the two halves of a gate."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

from ._errors import ApiError, NotApproved, SignoffError, StillPending, Unavailable
from ._models import Approval, OutcomeStatus
from ._request import RequestFields
from ._routes import Routes, new_key
from ._steps import Plan, Sleep, log

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Under the idle timeout of common proxies.
POLL = 25.0
SHORTEST_ROUND = 0.25
# Someone who pressed Ctrl-C should not wait long for a relay that is down.
WITHDRAW_FOR = 2.0


def wait(routes: Routes, approval_id: str, *, wait_limit: float | None = None) -> Plan[Approval]:
    """The request once it ends, through any outage before its deadline. It never cancels."""
    approval = yield from routes.get(approval_id)
    return (yield from _until_ended(routes, approval, wait_limit))


def ask(
    routes: Routes,
    *,
    key: str | None = None,
    wait_limit: float | None = None,
    **fields: Unpack[RequestFields],
) -> Plan[Approval]:
    """Asks, and returns the request however it ends. Giving up on the wait cancels the request."""
    key = new_key() if key is None else key
    approval = None
    try:
        approval = yield from routes.create(key=key, **fields)
        return (yield from _until_ended(routes, approval, wait_limit))
    except GeneratorExit:
        raise
    except BaseException as error:
        # An interrupted create may have been stored. One that was refused was not.
        if approval is not None or not isinstance(error, SignoffError | ValueError | TypeError):
            yield from _withdraw(routes.retrying_for(WITHDRAW_FOR), approval, key, fields)
        raise


def enter(routes: Routes, key: str | None, wait_limit: float | None, fields: RequestFields) -> Plan[Approval]:
    """Returns only with an approval that this caller has consumed."""
    if fields.get("question") is not None:
        raise ValueError("an answer is never a permission: put a question to ask(), not to gate()")
    approval = yield from ask(routes, key=key, wait_limit=wait_limit, **fields)
    return (yield from take(routes, approval))


def take(routes: Routes, approval: Approval) -> Plan[Approval]:
    """Consumes a request that has ended, or raises `NotApproved`."""
    if approval.status != "approved":
        raise NotApproved(approval, approval.status)
    try:
        return (yield from routes.consume(approval.id, fingerprint=approval.fingerprint))
    except ApiError as error:
        if error.code in ("already_consumed", "approval_expired"):
            raise NotApproved(approval, error.code) from None
        raise


def leave(routes: Routes, approval: Approval, started: float, error: BaseException | None) -> Plan[None]:
    """Reports the outcome. The action has run, so a failure to report must not look like its failure."""
    status: OutcomeStatus = "succeeded" if error is None else "failed"
    # The card is read widely and an exception's text can hold secrets, so only its type is sent.
    note = None if error is None else type(error).__name__
    duration_ms = round((time.monotonic() - started) * 1000)
    if error is not None and not isinstance(error, Exception):
        routes = routes.retrying_for(WITHDRAW_FOR)
    try:
        yield from routes.report_outcome(approval.id, status, note=note, duration_ms=duration_ms)
    except SignoffError as failure:
        if not _is_refusal(failure, "outcome_conflict"):
            log.warning("could not report the outcome of request %s: %s", approval.number, failure)


def _until_ended(routes: Routes, approval: Approval, wait_limit: float | None) -> Plan[Approval]:
    stop_at = time.monotonic() + (math.inf if wait_limit is None else wait_limit)
    while approval.status == "pending":
        started = time.monotonic()
        left = stop_at - started
        if left <= 0:
            raise StillPending(approval)
        try:
            approval = yield from routes.retrying_for(0).get(approval.id, wait=min(left, POLL))
        except Unavailable:
            # Retried without `wait`, which could run past the limit.
            to_deadline = max(approval.deadline_at.timestamp() - time.time(), 0)
            patience = min(stop_at - time.monotonic(), to_deadline + routes.retry_for)
            approval = yield from routes.retrying_for(patience).get(approval.id)
        # A relay that is shutting down answers long polls at once.
        if approval.status == "pending" and time.monotonic() - started < SHORTEST_ROUND:
            yield Sleep(SHORTEST_ROUND)
    return approval


def _withdraw(routes: Routes, approval: Approval | None, key: str, fields: RequestFields) -> Plan[None]:
    try:
        if approval is None:
            approval = yield from routes.create(key=key, **fields)
        yield from routes.cancel(approval.id, note="The agent stopped waiting.")
    except SignoffError as failure:
        if not _is_refusal(failure, "already_ended"):
            log.warning("could not cancel the request, so it stays open until its deadline: %s", failure)


def _is_refusal(error: SignoffError, code: str) -> bool:
    return isinstance(error, ApiError) and error.code == code
