"""One call to the relay, with its retries, written without I/O.

A plan is a generator that yields what to do next and is sent the result. The sync and the async
client only carry out the steps, and throw into the plan whatever a step raised.
"""

import logging
import math
import random
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx

from ._errors import ApiError, ProtocolError, Unavailable

log = logging.getLogger("signoff")

FIRST_DELAY = 0.1
LONGEST_DELAY = 5.0


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Send:
    method: str
    url: str
    options: dict[str, Any]


T = TypeVar("T")
Plan = Generator[Send | Sleep, Any, T]


def exchange(send: Send, retry_for: float) -> Plan[Any]:
    """Sends the same bytes, key included, until there is a final reply. Returns its JSON."""
    give_up_at = math.inf
    delay = FIRST_DELAY
    while True:
        pause = random.uniform(delay / 2, delay)
        try:
            response: httpx.Response = yield send
        except httpx.RequestError as error:
            problem = str(error) or type(error).__name__
        else:
            if response.status_code < 500 and response.status_code not in (408, 429):
                return _read(response)
            problem = str(_refusal(response))
            retry_after = response.headers.get("Retry-After", "")
            pause += int(retry_after) if retry_after.isdecimal() else 0
        # Counted from the first failure, or a long poll would use it all up.
        give_up_at = min(give_up_at, time.monotonic() + retry_for)
        relay = httpx.URL(send.url).netloc.decode()
        if time.monotonic() + pause > give_up_at:
            raise Unavailable(f"the relay at {relay} is unavailable: {problem}")
        if delay == FIRST_DELAY:
            log.warning("the relay at %s is unavailable (%s); retrying", relay, problem)
        yield Sleep(pause)
        delay = min(delay * 2, LONGEST_DELAY)


def _read(response: httpx.Response) -> Any:
    if not response.is_success:
        raise _refusal(response)
    try:
        return response.json()
    except ValueError as error:
        raise ProtocolError("the reply is not JSON; is this the address of a signoff relay?") from error


def _refusal(response: httpx.Response) -> ApiError:
    status = response.status_code
    try:
        error = response.json()["error"]
        return ApiError(status, error["code"], error["message"], error.get("field"), error.get("approval_id"))
    except (ValueError, KeyError, TypeError):
        return ApiError(status, "unexpected_reply", "the reply did not come from a signoff relay's API")
