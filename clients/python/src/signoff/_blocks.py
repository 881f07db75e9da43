"""Gates that work only in a `with` statement.

What contextlib makes is also a decorator. Around a coroutine or a generator, that would report success
before the body had run, and it would ask about the same arguments for every call.
"""

from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ._models import Approval


@dataclass
class Block:
    gate: AbstractContextManager[Approval]

    def __enter__(self) -> Approval:
        return self.gate.__enter__()

    def __exit__(self, *exception: Any) -> bool | None:
        return self.gate.__exit__(*exception)


@dataclass
class AsyncBlock:
    gate: AbstractAsyncContextManager[Approval]

    async def __aenter__(self) -> Approval:
        return await self.gate.__aenter__()

    async def __aexit__(self, *exception: Any) -> bool | None:
        return await self.gate.__aexit__(*exception)
