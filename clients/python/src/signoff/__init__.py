"""Client for the signoff approval relay. CrewAI flows are served by `signoff.crewai`."""

import importlib
from typing import TYPE_CHECKING

from ._clients import AsyncSignoff, Signoff
from ._errors import ApiError, InvalidWebhook, NotApproved, SignoffError, StillPending, Unavailable
from ._models import Approval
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
    "Event",
    "InvalidWebhook",
    "NotApproved",
    "Signoff",
    "SignoffError",
    "StillPending",
    "Unavailable",
    "verify_webhook",
]
