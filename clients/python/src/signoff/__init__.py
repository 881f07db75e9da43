"""Client for the signoff approval relay. CrewAI flows are served by `signoff.crewai`."""

import importlib
from typing import TYPE_CHECKING

from ._clients import AsyncSignoff, Signoff
from ._errors import (
    ApiError,
    InvalidWebhook,
    NotApproved,
    NotPaused,
    ProtocolError,
    SignoffError,
    StillPending,
    Unavailable,
)
from ._models import Approval, Card, Decision, Outcome, Page, Review, Reviewer, Status, Webhook
from ._request import Choice, ContextBlock, Question, RequestFields
from ._webhooks import Event, verify_webhook

if TYPE_CHECKING:
    from . import crewai as crewai
else:

    def __getattr__(name: str) -> object:
        # CrewAI is optional and takes seconds to import, so it loads on first use.
        if name == "crewai":
            return importlib.import_module(".crewai", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "ApiError",
    "Approval",
    "AsyncSignoff",
    "Card",
    "Choice",
    "ContextBlock",
    "Decision",
    "Event",
    "InvalidWebhook",
    "NotApproved",
    "NotPaused",
    "Outcome",
    "Page",
    "ProtocolError",
    "Question",
    "RequestFields",
    "Review",
    "Reviewer",
    "Signoff",
    "SignoffError",
    "Status",
    "StillPending",
    "Unavailable",
    "Webhook",
    "verify_webhook",
]
