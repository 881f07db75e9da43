"""The sync and the async client. Each carries out the same plans, and holds no logic of its own."""

from __future__ import annotations

import functools
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

import anyio
import httpx

from . import _gate
from ._blocks import AsyncBlock, Block
from ._models import Approval
from ._request import RequestFields
from ._routes import Routes
from ._steps import Plan, Sleep

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_RETRY_FOR = 30.0
# Each waiting gate holds a connection. With a cap, they would starve the gates that were approved.
UNLIMITED = httpx.Limits(max_connections=None, max_keepalive_connections=20)


def _blocking(plan: Callable[Concatenate[Routes, P], Plan[T]]) -> Callable[Concatenate[Signoff, P], T]:
    def method(self: Signoff, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(plan(self._routes, *args, **kwargs))

    functools.update_wrapper(method, plan)
    return method


def _awaitable(
    plan: Callable[Concatenate[Routes, P], Plan[T]],
) -> Callable[Concatenate[AsyncSignoff, P], Coroutine[Any, Any, T]]:
    async def method(self: AsyncSignoff, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(plan(self._routes, *args, **kwargs))

    functools.update_wrapper(method, plan)
    return method


class Signoff:
    """An agent's connection to the relay. Threads may share it.

    `url` and `token` default to SIGNOFF_URL and SIGNOFF_TOKEN. A call that fails in transit is retried
    for `retry_for` seconds. Pass `http` for a private certificate authority or a proxy; it stays yours
    to close.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_for: float = DEFAULT_RETRY_FOR,
        http: httpx.Client | None = None,
    ) -> None:
        self._routes = Routes(url, token, retry_for)
        self._http = http or httpx.Client(limits=UNLIMITED)
        self._owns_http = http is None

    create = _blocking(Routes.create)
    get = _blocking(Routes.get)
    list = _blocking(Routes.list)
    cancel = _blocking(Routes.cancel)
    consume = _blocking(Routes.consume)
    claim = _blocking(Routes.claim)
    report_outcome = _blocking(Routes.report_outcome)
    wait = _blocking(_gate.wait)
    ask = _blocking(_gate.ask)

    def gate(
        self, *, key: str | None = None, wait_limit: float | None = None, **fields: Unpack[RequestFields]
    ) -> AbstractContextManager[Approval]:
        """Runs the block once if approved, and reports its outcome. Otherwise raises `NotApproved`."""
        return Block(self._gated(_gate.enter(self._routes, key, wait_limit, fields)))

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _gated(self, entering: Plan[Approval]) -> Iterator[Approval]:
        with self._acting_on(self._run(entering)) as approval:
            yield approval

    @contextmanager
    def _acting_on(self, approval: Approval) -> Iterator[Approval]:
        started, failure = time.monotonic(), None
        try:
            yield approval
        except BaseException as error:
            failure = error
            raise
        finally:
            self._run(_gate.leave(self._routes, approval, started, failure))

    def _run(self, plan: Plan[T]) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    reply = None
                    if isinstance(step, Sleep):
                        time.sleep(step.seconds)
                    else:
                        reply = self._http.request(step.method, step.url, **step.options)
                except BaseException as error:
                    step = plan.throw(error)
                else:
                    step = plan.send(reply)
        except StopIteration as done:
            return cast(T, done.value)


class AsyncSignoff:
    """`Signoff` for async code: the same arguments and methods, awaited."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_for: float = DEFAULT_RETRY_FOR,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        self._routes = Routes(url, token, retry_for)
        self._http = http or httpx.AsyncClient(limits=UNLIMITED)
        self._owns_http = http is None

    create = _awaitable(Routes.create)
    get = _awaitable(Routes.get)
    list = _awaitable(Routes.list)
    cancel = _awaitable(Routes.cancel)
    consume = _awaitable(Routes.consume)
    claim = _awaitable(Routes.claim)
    report_outcome = _awaitable(Routes.report_outcome)
    wait = _awaitable(_gate.wait)
    ask = _awaitable(_gate.ask)

    def gate(
        self, *, key: str | None = None, wait_limit: float | None = None, **fields: Unpack[RequestFields]
    ) -> AbstractAsyncContextManager[Approval]:
        """Runs the block once if approved, and reports its outcome. Otherwise raises `NotApproved`."""
        return AsyncBlock(self._gated(_gate.enter(self._routes, key, wait_limit, fields)))

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    @asynccontextmanager
    async def _gated(self, entering: Plan[Approval]) -> AsyncIterator[Approval]:
        approval = await self._run(entering)
        started, failure = time.monotonic(), None
        try:
            yield approval
        except BaseException as error:
            failure = error
            raise
        finally:
            await self._run(_gate.leave(self._routes, approval, started, failure), shield=True)

    async def _run(self, plan: Plan[T], shield: bool = False) -> T:
        try:
            step = next(plan)
            while True:
                try:
                    reply = None
                    with anyio.CancelScope(shield=shield):
                        if isinstance(step, Sleep):
                            await anyio.sleep(step.seconds)
                        else:
                            reply = await self._http.request(step.method, step.url, **step.options)
                except BaseException as error:
                    # What a plan does after a cancellation is its clean-up, which a cancelled
                    # anyio scope (Starlette's, say) would otherwise cancel too.
                    shield = shield or not isinstance(error, Exception)
                    step = plan.throw(error)
                else:
                    step = plan.send(reply)
        except StopIteration as done:
            return cast(T, done.value)
