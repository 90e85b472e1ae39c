"""The way in: a connection, and the resources of its workspace."""

import atexit
import functools
import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from markval import _columns, _display, _files, _frames
from markval import _wire_pb2 as wire
from markval._connection import Connection
from markval._files import Path, pieces
from markval._producer import Unflushed
from markval._server import PrivateServer
from markval._state_columns import FramePolicy
from markval.answer import RunningSolve
from markval.errors import InputError, MarkvalError
from markval.features import FeaturesLike, TableLike, encode_features
from markval.hosting import Hosting
from markval.model import Model
from markval.policy import Policy, PolicyLike, sources
from markval.session import Session
from markval.spaces import Box, encode_box, env_spaces


def connect(
    address: str | None = None,
    *,
    data: Path | None = None,
    workspace: str = "default",
    token: str | None = None,
    tls: bool = False,
    tls_ca: Path | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    timeout: float = 60,
) -> "Client":
    """Joins the server at ``HOST:PORT`` or ``unix:PATH``, or starts a private one.

    Args:
        address: By default ``MARKVAL_SERVER``, unless `data` is given. If there is none, or it is
            empty, the server is a private one.
        data: The folder where a private server keeps named resources. Without it, they end with it.
        token: By default ``MARKVAL_TOKEN``. For a server on another machine, it turns on TLS.
        tls, tls_ca, tls_cert, tls_key: Any of these turns on TLS. The files are the authority to
            trust in place of the system's, and this client's certificate and key. By default they
            are ``MARKVAL_TLS_CA``, ``MARKVAL_TLS_CERT`` and ``MARKVAL_TLS_KEY``.
        timeout: The seconds allowed for a quick call, for a server that has frozen during any call
            and, once the server has been reached, for trying again while it is away.
    """
    if address and data is not None:
        raise InputError("data is for a private server; give it or an address", "BAD_OPTION")
    if data is None and (address := _setting(address, "MARKVAL_SERVER")):
        connection = Connection(
            address,
            workspace,
            timeout,
            token=_setting(token, "MARKVAL_TOKEN").strip(),
            tls=tls,
            tls_ca=_setting(tls_ca, "MARKVAL_TLS_CA"),
            tls_cert=_setting(tls_cert, "MARKVAL_TLS_CERT"),
            tls_key=_setting(tls_key, "MARKVAL_TLS_KEY"),
        )
        return Client(connection, None)
    server = PrivateServer(data)
    try:
        return Client(Connection(server.address, workspace, timeout), server)
    except MarkvalError:
        server.close()
        raise


def load_policy(path: Path) -> Policy:
    """A saved policy, ready to act with no server to connect to.

    The policies that a process loads share one private server, which ends with the process.
    """
    return _own_client(os.getpid()).create_policy(path)


@functools.cache
def _own_client(_process: int) -> "Client":
    return connect("")


def _setting(given: Path | None, variable: str) -> str:
    return os.environ.get(variable, "") if given is None else os.fspath(given)


class Client(Hosting):
    """One workspace of a server. Use it in a ``with`` block, or call `close`.

    A resource made without a name is scratch. It is freed when nothing refers to it any more, when
    the client closes, or after an hour unused.
    """

    def __init__(self, connection: Connection, server: PrivateServer | None) -> None:
        self._connection = connection
        self._server = server
        self._unflushed = Unflushed()
        atexit.register(self.close)

    def __repr__(self) -> str:
        where = "private" if self._server else self._connection.address
        return _display.describe(self, server=where, workspace=self._connection.workspace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Flushes every session's stream, frees the scratch resources, and disconnects."""
        atexit.unregister(self.close)
        with ExitStack() as steps:  # It takes every step, last first, even if one fails.
            if self._server:
                steps.callback(self._server.close)
            steps.callback(self._connection.close)
            steps.callback(self._unflushed.flush)

    def model(self, name: str) -> Model:
        request = wire.GetModelRequest(name=name)
        reply = self._connection.call("ModelService/GetModel", request, wire.GetModelResponse)
        return Model(self._connection, reply.model)

    def models(self) -> list[Model]:
        pages = self._connection.list(
            "ModelService/ListModels", wire.ListModelsRequest, wire.ListModelsResponse
        )
        return [
            Model(self._connection, model, listed=True) for page in pages for model in page.models
        ]

    def create_policy(
        self,
        policy: PolicyLike,
        *,
        name: str = "",
        columns: Mapping[str, str] | None = None,
        exact_labels: bool = False,
    ) -> Policy:
        """Hosts a policy, in any of the forms of `markval.policy.PolicyLike` but uniform."""
        parts = sources(policy, columns, exact_labels)
        requests = [wire.CreatePolicyRequest(name=name, policy=part) for part in parts]
        self._connection.will_create(name)
        method = "PolicyService/CreatePolicy"
        reply = self._connection.upload(method, lambda: requests, wire.CreatePolicyResponse)
        return Policy(self._connection, reply.policy, created=True)

    def policy(self, name: str) -> Policy:
        request = wire.GetPolicyRequest(name=name)
        reply = self._connection.call("PolicyService/GetPolicy", request, wire.GetPolicyResponse)
        return Policy(self._connection, reply.policy)

    def policies(self) -> list[Policy]:
        pages = self._connection.list(
            "PolicyService/ListPolicies", wire.ListPoliciesRequest, wire.ListPoliciesResponse
        )
        return [Policy(self._connection, policy) for page in pages for policy in page.policies]

    def create_session(
        self,
        name: str = "",
        *,
        method: str = "model",
        gamma: float | None = None,
        model: Model | str | None = None,
        sampled_rewards: bool = False,
        states: int | Box | None = None,
        actions: int | None = None,
        env: Any = None,
        features: FeaturesLike | None = None,
        feature_table: TableLike | None = None,
        policy: PolicyLike | FramePolicy | None = None,
        policy_columns: Mapping[str, str] | None = None,
        exact_labels: bool = False,
        lambda_: float = 0,
        replacing_traces: bool = False,
        every_visit: bool = False,
        semi_gradient: bool = False,
        step_size: float | None = None,
        step_decay: float = 0,
        initial_weights: ArrayLike | None = None,
        epsilon: float | None = None,
        temperature: float | None = None,
        exploration_decay: float = 0,
        minimize: bool = False,
        caution: float | None = None,
        reward_range: tuple[float, float] | None = None,
        return_range: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> Session:
        """Starts a learner. The options are those of ``SessionSpec`` in ``session.proto``.

        `states` is a number or a `Box`. A Gymnasium `env` gives the states and actions that are
        left out; with neither, they come from logs. `markval.features.FeaturesLike` has the forms
        of `features`, and `feature_table` holds the anchors or points that a spec needs. With none,
        a session on points or on a log's columns chooses its own. For such a log, `policy` may be a
        function from a DataFrame of states to action labels.
        With a hosted POMDP or its name as `model`, the states are beliefs, which the session tracks
        in each lane. A model from rules gives its states or, with features, the box of its
        variables, and can then be given to `Session.train`.
        """
        if env is not None:
            own_states, own_actions = env_spaces(env)
            states = states or (own_states if isinstance(own_states, Box) else own_states.size)
            actions = actions or own_actions.size
        text, table = encode_features(features, feature_table)
        spec = wire.SessionSpec(
            name=name,
            states=0 if isinstance(states, Box) else states,
            box=encode_box(states) if isinstance(states, Box) else None,
            actions=actions,
            model=model.name if isinstance(model, Model) else model,
            sampled_rewards=sampled_rewards,
            method=method,
            gamma=gamma,
            features=text,
            replacing_traces=replacing_traces,
            every_visit=every_visit,
            semi_gradient=semi_gradient,
            step_size=step_size,
            step_decay=step_decay,
            epsilon=epsilon,
            temperature=temperature,
            exploration_decay=exploration_decay,
            minimize=minimize,
            caution=caution,
            reward_range=_range(reward_range),
            return_range=_range(return_range),
            seed=seed,
        )
        setattr(spec, "lambda", lambda_)
        requests = [wire.CreateSessionRequest(spec=spec)]
        requests += [wire.CreateSessionRequest(feature_table=part) for part in table]
        if policy is not None and not callable(policy):
            parts = sources(policy, policy_columns, exact_labels)
            requests += [wire.CreateSessionRequest(policy=part) for part in parts]
        if initial_weights is not None:
            initial_weights = _frames.on_axes("initial_weights", initial_weights, (), ())
            first = {
                "initial_weights": _columns.floats("initial_weights", np.ravel(initial_weights))
            }
            requests += [wire.CreateSessionRequest(**part) for part in _columns.chunks(first)]
        call = "SessionService/CreateSession"
        self._connection.will_create(name)
        reply = self._connection.upload(call, lambda: requests, wire.CreateSessionResponse)
        session = self._join(reply.session, created=True)
        session._function = policy if callable(policy) else None
        return session

    def session(self, name: str) -> Session:
        """An existing session, with a stream of its own."""
        request = wire.GetSessionRequest(name=name)
        reply = self._connection.call("SessionService/GetSession", request, wire.GetSessionResponse)
        return self._join(reply.session)

    def sessions(self) -> list[Session]:
        pages = self._connection.list(
            "SessionService/ListSessions", wire.ListSessionsRequest, wire.ListSessionsResponse
        )
        return [self._join(session) for page in pages for session in page.sessions]

    def solves(self) -> list[RunningSolve]:
        """The workspace's solves and evaluations that are running or queued, oldest first."""
        request = wire.ListSolvesRequest()
        reply = self._connection.call("SolverService/ListSolves", request, wire.ListSolvesResponse)
        idle = [wire.Progress(error_bound=np.inf)]
        return [
            RunningSolve(one.model, one.evaluate, one.queued, last.seconds, last.error_bound)
            for one in reply.solves
            for last in one.progress[-1:] or idle
        ]

    def backup(self, path: Path) -> None:
        """Writes the workspace's named resources to a file, replacing it whole or not at all."""
        self._unflushed.flush()
        with _files.replacing(path) as file:
            method, requests = "WorkspaceService/Backup", [wire.BackupRequest()]
            parts = self._connection.stream(method, requests, wire.BackupResponse)
            file.writelines(part.file for part in parts)

    def restore(self, path: Path) -> dict[str, int]:
        """Adds what a backup holds to the workspace, all or none of it, and counts each kind."""
        requests = (wire.RestoreRequest(file=piece) for piece in pieces(path))
        (added,) = self._connection.stream(
            "WorkspaceService/Restore", requests, wire.RestoreResponse
        )
        return {"models": added.models, "policies": added.policies, "sessions": added.sessions}

    def _join(self, session: wire.Session, created: bool = False) -> Session:
        return Session(self._connection, session.spec, self._unflushed, created)


def _range(ends: tuple[float, float] | None) -> wire.Range | None:
    if ends is None:
        return None
    low, high = _columns.floats("a range", ends, 2)
    return wire.Range(low=low, high=high)
