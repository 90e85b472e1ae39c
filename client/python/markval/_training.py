"""Training a session on an environment, or on a model that the server simulates."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, TypedDict

import numpy as np

from markval import _rules
from markval import _wire_pb2 as wire
from markval._connection import Connection, optional
from markval.environments import Training, seconds_between_lines, show
from markval.errors import InputError
from markval.model import Model
from markval.policy import PolicyLike
from markval.session_info import SessionInfo
from markval.spaces import Box, env_spaces


class Simulated(TypedDict, total=False):
    policy: PolicyLike | _rules.Function | None
    max_steps: int
    reward: str
    parameters: Mapping[str, Any] | None


def on_model(
    connection: Connection,
    session: str,
    model: Model,
    steps: int,
    seed: int | None,
    progress: bool | Callable[[Training], object],
    options: Simulated,
) -> Training:
    if unknown := options.keys() - Simulated.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}")
    first = wire.TrainRequest(
        session=session,
        model=model.name,
        steps=steps,
        max_steps=options.get("max_steps"),
        seed=int(np.random.default_rng(seed).integers(2**63)),
        reward=options.get("reward"),
        parameters=model._parameters(options.get("parameters")),
    )
    policy = options.get("policy")
    parts = [] if policy is None else model._sources(policy, None)
    requests = [first, *(wire.TrainRequest(policy=part) for part in parts)]
    start = shown = time.monotonic()
    with closing(
        connection.stream("SessionService/Train", requests, wire.TrainResponse)
    ) as replies:
        for reply in replies:
            now = time.monotonic()
            training = Training(
                reply.steps, reply.episodes, optional(reply, "mean_return"), now - start
            )
            if callable(progress):
                progress(training)
            elif progress and (reply.steps == steps or now > shown + seconds_between_lines()):
                show(training, steps)
                shown = now
    return training


def check_fits(env: Any, session: SessionInfo) -> None:
    def size(states: Any) -> str:
        if isinstance(states, Box):
            return f"a box of {len(states.low)} axes"
        return f"{getattr(states, 'size', states)} states"

    states, actions = env_spaces(env)
    if (size(states), actions.size) != (size(session.states), session.actions):
        raise InputError(
            f"the environment has {size(states)} and {actions.size} actions, and the session "
            f"has {size(session.states)} and {session.actions}",
            "BAD_OPTION",
        )
