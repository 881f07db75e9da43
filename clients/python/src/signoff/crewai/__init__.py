"""Slack review for CrewAI flows: `SlackFeedback` pauses one, and `resume` continues it once."""

import importlib.util

if importlib.util.find_spec("crewai") is None:
    raise ModuleNotFoundError("signoff.crewai needs CrewAI: install signoff's `crewai` extra", name="crewai")

from .._errors import NotPaused
from ._provider import SlackFeedback
from ._resume import approval_of, resume, resume_ended

__all__ = ["NotPaused", "SlackFeedback", "approval_of", "resume", "resume_ended"]
