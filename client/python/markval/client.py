"""The way in: a connection, and the resources of its workspace."""

from __future__ import annotations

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
    cluster: str = "",
    workspace: str = "default",
    token: str | None = None,
    tls: bool = False,
    tls_ca: Path | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    timeout: float = 60,
) -> Client:
    """Joins the server at ``HOST:PORT`` or ``unix:PATH``, or starts a private one.

    Args:
        address: By default ``MARKVAL_SERVER``, unless `data` or `cluster` is given. If there is
            none, or it is empty, the server is a private one.
        data: The folder where a private server keeps named resources. Without it, they end with it.
        cluster: The command with which a private server starts the ranks of a cluster, such as
            ``"mpiexec -n 8"``.
        workspace: Where names live, so that teams can share a server.
        token: By default ``MARKVAL_TOKEN``. For a server on another machine, it turns on TLS.
        tls, tls_ca, tls_cert, tls_key: Any of these turns on TLS. The files are the authority to
            trust in place of the system's, and this client's certificate and key. By default they
            are ``MARKVAL_TLS_CA``, ``MARKVAL_TLS_CERT`` and ``MARKVAL_TLS_KEY``.
        timeout: The seconds allowed for a quick call, for a server that has frozen during any call
            and, once the server has been reached, for trying again while it is away.
    """
    if not isinstance(cluster, str):
        raise InputError("cluster is the launcher as text, such as 'mpiexec -n 8'", "BAD_OPTION")
    private = "data" if data is not None else "cluster" if cluster else ""
    if address and private:
        raise InputError(f"{private} is for a private server; give it or an address", "BAD_OPTION")
    if not private and (address := _setting(address, "MARKVAL_SERVER")):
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
    server = PrivateServer(data, cluster)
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
def _own_client(_process: int) -> Client:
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

    def health(self) -> bool:
        """Whether the server can be reached, and is serving. It needs no token."""
        return self._connection.is_serving()

    def model(self, name: str) -> Model:
        """The model that is kept under this name."""
        request = wire.GetModelRequest(name=name)
        reply = self._connection.call("ModelService/GetModel", request, wire.GetModelResponse)
        return Model(self._connection, reply.model)

    def models(self) -> list[Model]:
        """The workspace's models."""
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
        """Hosts a policy, given as for `Model.evaluate`, but not as uniform or a function."""
        parts = sources(policy, columns, exact_labels)
        requests = [wire.CreatePolicyRequest(name=name, policy=part) for part in parts]
        self._connection.will_create(name)
        method = "PolicyService/CreatePolicy"
        reply = self._connection.upload(method, lambda: requests, wire.CreatePolicyResponse)
        return Policy(self._connection, reply.policy, created=True)

    def policy(self, name: str) -> Policy:
        """The policy that is kept under this name."""
        request = wire.GetPolicyRequest(name=name)
        reply = self._connection.call("PolicyService/GetPolicy", request, wire.GetPolicyResponse)
        return Policy(self._connection, reply.policy)

    def policies(self) -> list[Policy]:
        """The workspace's policies."""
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
        """Starts a learner. Most need only `gamma`, and a log or an `env`.

        Args:
            name: Keeps the session under this name. With none, it goes when its handle does.
            method: ``"model"`` counts or fits a model, and solves it. For a policy's value, there
                are also ``"monte-carlo"``, ``"td"`` and ``"lstd"``. For the best policy, there are
                ``"q"``, ``"sarsa"``, ``"tiled"``, ``"melo-ribeiro"``, ``"interpolated-q"`` and
                ``"soft-aggregation"``.
            gamma: The discount, from 0 to 1. It is needed, unless `model` has one.
            model: A hosted model, or its name. With a POMDP, the session's states are beliefs,
                which it tracks. A model from rules gives its states, and can then train it.
            sampled_rewards: In a POMDP, learn from the rewards that are sent, and not from those
                that the model expects.
            states, actions: How many there are. `states` may be a `Box`. If they are left out, they
                come from `env` or `model`, or else from logs.
            env: A Gymnasium environment, or vector environment.
            features: With none, finite states get a table, and others choose their own. A spec
                names them: ``"tabular"``, ``"raw"``, ``"bins:N"``, ``"nearest:N"``, ``"grid:N"``,
                ``"simplex:N"``, ``"tiles:TxN"``, ``"rbf:N"``, ``"soft:N"``, ``"fourier:N"``,
                ``"polynomial:N"``, ``"mlp:H,H"`` or ``"knn:K"``, with N along each axis, T tilings,
                H hidden units and K neighbours. Beliefs also take ``"visited:N"`` and ``"belief"``.
                They may instead be a matrix with a row for each state or pair, the number of each
                state's group, or the `pathlib.Path` of a table.
            feature_table: The anchors of ``"nearest"``, or a point for each finite state.
            policy: The policy to evaluate, as for `Model.evaluate`. For a log with several columns,
                it may be a function from a DataFrame of states to action labels.
            policy_columns: The headers of its table, where they are not the usual ones.
            exact_labels: Take its labels as written, even if they look alike.
            lambda_: How slowly eligibility traces fade, from 0 to 1.
            replacing_traces: A visit resets a feature's trace, and does not add to it.
            every_visit: ``"monte-carlo"`` uses each visit to a state, not only an episode's first.
            semi_gradient: ``"q"`` takes plain steps, on any features. These can diverge.
            step_size, step_decay: After t transitions, the step is ``step_size / (1 + step_decay *
                t)``. By default, steps are chosen so that the values converge.
            initial_weights: Where the steps start from, laid out as in `Session.weights`.
            epsilon: The chance that an exploring action is uniformly random. With finite states or
                named features it is 0.1 by default, and in a POMDP 0.5.
            temperature: Explore by drawing actions in proportion to ``exp(q / temperature)``.
            exploration_decay: After t transitions, `epsilon` and `temperature` are divided by
                ``1 + exploration_decay * t``.
            minimize: The rewards are costs.
            caution: When ``"model"`` learns a policy, it takes this many standard errors off each
                reward; 1 by default.
            reward_range: The least and most that a step can pay. Intervals allow for all of it.
            return_range: The least and most that can be earned from any state on.
            seed: For the choice of exploring actions.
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
        """The workspace's sessions."""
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
