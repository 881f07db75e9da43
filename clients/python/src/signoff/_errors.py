"""What can go wrong. None of these is ever a permission."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._models import Approval


class SignoffError(Exception):
    """The base of this package's errors."""


class ApiError(SignoffError):
    """The relay refused the call. Sending it again would not help."""

    def __init__(
        self, status: int, code: str, message: str, field: str | None = None, approval_id: str | None = None
    ) -> None:
        # Every argument goes to the base class, so that the error can cross a process pool.
        super().__init__(status, code, message, field, approval_id)
        self.status = status
        self.code = code
        self.message = message
        self.field = field
        self.approval_id = approval_id

    def __str__(self) -> str:
        return f"{self.message} ({self.status} {self.code})"


class Unavailable(SignoffError):
    """The relay stayed unreachable, broken or busy through every retry."""


class ProtocolError(SignoffError):
    """The reply is not one that a signoff relay gives."""


class InvalidWebhook(SignoffError):
    """The event is unsigned, wrongly signed or too old. Answer 401."""


class NotPaused(SignoffError):
    """No saved flow waits for this request yet. Nothing was claimed, so try again later."""


class StillPending(SignoffError):
    """`wait_limit` passed before the request ended."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval)
        self.approval = approval

    def __str__(self) -> str:
        return f"request {self.approval.number} had not ended when the wait limit passed"


class NotApproved(SignoffError):
    """Do not act. `reason` is the status, or else `already_consumed` or `approval_expired`."""

    def __init__(self, approval: Approval, reason: str) -> None:
        super().__init__(approval, reason)
        self.approval = approval
        self.reason = reason

    def __str__(self) -> str:
        what = {
            "already_consumed": "was approved, but the approval has already been used",
            "approval_expired": "was approved, but the approval is no longer valid",
            "expired": "expired with no decision",
        }.get(self.reason, f"was {self.reason}")
        note = self.approval.note
        return f"request {self.approval.number} {what}" + (f": {note}" if note else "")
