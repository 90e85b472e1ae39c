"""markval for asyncio.

    import markval.aio

    async with await markval.aio.connect("host:50051") as client:
        session = await client.session("plant")
        await session.send(state=[0], action=[1], reward=[5], next_state=[1])
        action = await session.act(1)

Each class has the methods of its namesake in `markval`, to be awaited. They run that one's code on
a thread, so they give the same results, errors and guarantees. Cancelling a solve, evaluation or
sweep stops it on the server. Any other call that has begun runs to its end,
so that no transition is lost.
"""

from __future__ import annotations

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from typing_extensions import Self

import markval

__all__ = ["Client", "Model", "Policy", "Session", "connect"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Blocking = TypeVar("_Blocking")
_MOST_CALLS = 256  # Under way at once. The loop's own few threads could all be held by solves.


class _Handle(Generic[_Blocking]):
    def __init__(self, blocking: _Blocking, threads: ThreadPoolExecutor) -> None:
        self.blocking = blocking
        """The ordinary object, which has the attributes."""
        self._threads = threads

    def __repr__(self) -> str:
        return f"aio.{self.blocking!r}"

    async def _run(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        def plain(given: Any) -> Any:
            return given.blocking if isinstance(given, _Handle) else given

        options = {name: plain(given) for name, given in options.items()}
        call = functools.partial(method, self.blocking, *map(plain, arguments), **options)
        return await asyncio.wrap_future(self._threads.submit(call))


def _awaited(
    method: Callable[Concatenate[Any, _Arguments], _Result],
) -> Callable[Concatenate[Any, _Arguments], Coroutine[Any, Any, _Result]]:
    @functools.wraps(method)
    async def call(self: _Handle[Any], /, *arguments: Any, **options: Any) -> Any:
        return await self._run(method, *arguments, **options)

    return call


def _giving(
    kind: type[_Result], method: Callable[Concatenate[Any, _Arguments], Any]
) -> Callable[Concatenate[Any, _Arguments], Coroutine[Any, Any, _Result]]:
    """For a method whose result is a handle."""
    wrap: Any = kind

    @functools.wraps(method)
    async def call(self: _Handle[Any], /, *arguments: Any, **options: Any) -> Any:
        return wrap(await self._run(method, *arguments, **options), self._threads)

    return call


def _listing(
    kind: type[_Result], method: Callable[[Any], Any]
) -> Callable[[Any], Coroutine[Any, Any, list[_Result]]]:
    """For a method whose result is a list of handles."""
    wrap: Any = kind

    @functools.wraps(method)
    async def call(self: _Handle[Any]) -> list[_Result]:
        return [wrap(it, self._threads) for it in await self._run(method)]

    return call


def _cancellable(
    method: Callable[Concatenate[Any, _Arguments], _Result],
) -> Callable[Concatenate[Any, _Arguments], Coroutine[Any, Any, _Result]]:
    """For a question. It is stopped at its next report of progress."""

    @functools.wraps(method)
    async def call(self: _Handle[Any], /, *arguments: Any, **options: Any) -> Any:
        given, left = options.pop("progress", None), threading.Event()

        def progress(now: markval.Progress) -> None:
            if left.is_set():
                raise InterruptedError
            if callable(given):
                given(now)

        try:
            return await self._run(method, *arguments, progress=progress, **options)
        finally:
            left.set()

    return call


class Policy(_Handle[markval.Policy]):
    """As `markval.Policy`."""

    act = _awaited(markval.Policy.act)
    choose = _awaited(markval.Policy.choose)
    score = _awaited(markval.Policy.score)
    labels = _awaited(markval.Policy.labels)
    weights = _awaited(markval.Policy.weights)
    vectors = _awaited(markval.Policy.vectors)
    read = _awaited(markval.Policy.read)
    to_pandas = _awaited(markval.Policy.to_pandas)
    save = _awaited(markval.Policy.save)
    delete = _awaited(markval.Policy.delete)


class Model(_Handle[markval.Model]):
    """As `markval.Model`."""

    solve = _cancellable(markval.Model.solve)
    evaluate = _cancellable(markval.Model.evaluate)
    sweep = _cancellable(markval.Model.sweep)
    info = _awaited(markval.Model.info)
    simulate = _awaited(markval.Model.simulate)
    read = _awaited(markval.Model.read)
    export = _awaited(markval.Model.export)
    labels = _awaited(markval.Model.labels)
    observation_labels = _awaited(markval.Model.observation_labels)
    inspect = _awaited(markval.Model.inspect)
    start_belief = _awaited(markval.Model.start_belief)
    update_beliefs = _awaited(markval.Model.update_beliefs)
    delete = _awaited(markval.Model.delete)


class Session(_Handle[markval.Session]):
    """As `markval.Session`."""

    async def plot(self) -> Any:
        """As `markval.Session.plot`. The figure is made on the loop's own thread."""
        return (await self.info()).plot()

    send = _awaited(markval.Session.send)
    flush = _awaited(markval.Session.flush)
    import_log = _awaited(markval.Session.import_log)
    act = _awaited(markval.Session.act)
    choose = _awaited(markval.Session.choose)
    beliefs = _awaited(markval.Session.beliefs)
    train = _awaited(markval.Session.train)
    score = _awaited(markval.Session.score)
    values = _awaited(markval.Session.values)
    q = _awaited(markval.Session.q)
    coverage = _awaited(markval.Session.coverage)
    estimate = _awaited(markval.Session.estimate)
    weights = _awaited(markval.Session.weights)
    thin_anchors = _awaited(markval.Session.thin_anchors)
    feature_model = _awaited(markval.Session.feature_model)
    labels = _awaited(markval.Session.labels)
    to_pandas = _awaited(markval.Session.to_pandas)
    report = _awaited(markval.Session.report)
    info = _awaited(markval.Session.info)
    delete = _awaited(markval.Session.delete)
    save_policy = _giving(Policy, markval.Session.save_policy)
    save_model = _giving(Model, markval.Session.save_model)


class Client(_Handle[markval.Client]):
    """As `markval.Client`."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    close = _awaited(markval.Client.close)
    health = _awaited(markval.Client.health)
    solves = _awaited(markval.Client.solves)
    backup = _awaited(markval.Client.backup)
    restore = _awaited(markval.Client.restore)
    create_model = _giving(Model, markval.Client.create_model)
    define_model = _giving(Model, markval.Client.define_model)
    load_model = _giving(Model, markval.Client.load_model)
    model_from_env = _giving(Model, markval.Client.model_from_env)
    model = _giving(Model, markval.Client.model)
    create_policy = _giving(Policy, markval.Client.create_policy)
    policy = _giving(Policy, markval.Client.policy)
    create_session = _giving(Session, markval.Client.create_session)
    session = _giving(Session, markval.Client.session)
    models = _listing(Model, markval.Client.models)
    policies = _listing(Policy, markval.Client.policies)
    sessions = _listing(Session, markval.Client.sessions)


async def connect(address: str | None = None, **options: Any) -> Client:
    """As `markval.connect`."""
    client = await asyncio.to_thread(markval.connect, address, **options)
    return Client(client, ThreadPoolExecutor(_MOST_CALLS, "markval"))
