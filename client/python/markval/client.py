"""The way in: a connection, and the resources of its workspace."""

import atexit
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from markval import _columns, _display, _files, _frames, _layouts, _rules
from markval import _wire_pb2 as wire
from markval._connection import Connection, Headers, Request
from markval._files import Path, pieces, table_parts
from markval._producer import Unflushed
from markval._server import PrivateServer
from markval.answer import RunningSolve
from markval.errors import InputError, MarkvalError
from markval.features import FeaturesLike, TableLike, encode_features, table_chunks
from markval.model import BuildProgress, Model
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


def _setting(given: Path | None, variable: str) -> str:
    return os.environ.get(variable, "") if given is None else os.fspath(given)


class Client:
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

    def create_model(
        self,
        P: Any,
        r: Any,
        *,
        states: ArrayLike | None = None,
        actions: ArrayLike | None = None,
        termination: ArrayLike | None = None,
        observations: Any = None,
        start: ArrayLike | None = None,
        gamma: float | None = None,
        costs: bool = False,
        layout: str | None = None,
        normalize: bool = False,
        rates: bool = False,
        state_labels: Sequence[object] = (),
        action_labels: Sequence[object] = (),
        observation_labels: Sequence[object] = (),
        name: str = "",
    ) -> Model:
        """Hosts a model held in NumPy or SciPy arrays.

        With `states` and `actions`, row k of `P`, `r` and `termination` belongs to action
        ``actions[k]`` in state ``states[k]``, and a state with no row is terminal. Without them,
        `P` is ``[A, S, S]``, a list of A matrices, or one matrix for a chain, and both `r` and
        `termination` are ``[S, A]`` or ``[S]``. An `r` with the shape of `P` has the reward of each
        transition. `P` may also be ``[S, A, S]``, as in QuantEcon; where S equals A, say which it
        is with ``layout="ass"`` or ``layout="sas"``. A reward of minus infinity, or an infinite
        cost, marks an action that is not available.

        `termination` is the chance that a step ends the episode, and counts in its row's sum.
        `observations` makes it a POMDP. It is ``[A, S, Z]``, by action and next state.

        With ``rates=True`` time is continuous. `P` then has rates, or is a generator matrix. An `r`
        for each pair is paid for each unit of time, and one with the shape of `P` at each jump.
        """
        if isinstance(P, Mapping):
            P, action_labels = list(P.values()), list(P)
            r = [r[action] for action in action_labels] if isinstance(r, Mapping) else r
        rows: list[str] = []
        if states is not None and actions is not None:
            given = {"states": states, "actions": actions, "r": r, "termination": termination}
            P, given = _layouts.aligned_pairs(P, given, state_labels)
            pairs = _layouts.from_rows(P, **given)
        elif states is None and actions is None:
            given = {"r": r, "termination": termination}
            P, given, rows = _layouts.aligned(P, given, state_labels, action_labels)
            pairs = _layouts.from_stack(P, given["r"], given["termination"], layout)
            if not len(state_labels) and not _display.numbered(rows):
                state_labels = rows
        else:
            raise InputError("give both states and actions, or neither", "BAD_MODEL")
        if _frames.is_series(start):
            own = state_labels if len(state_labels) else rows or range(pairs.states)
            start = _frames.chances("start", start, list(map(_frames.label, own)))
        pairs = pairs.without(np.inf if costs else -np.inf)
        spec = wire.ModelSpec(name=name, gamma=gamma, costs=costs, normalize=normalize, rates=rates)
        labels = _columns.label_chunks(
            states=state_labels, actions=action_labels, observations=observation_labels
        )
        first = [wire.CreateModelRequest(labels=part) for part in labels]
        if observations is not None:
            if isinstance(observations, list | tuple):
                own = state_labels if len(state_labels) else range(pairs.states)
                observations = [
                    _frames.on_axes("observations", layer, own, observation_labels)
                    for layer in observations
                ]
            parts = table_chunks("observations", _layouts.sensor_rows(observations))
            first += [wire.CreateModelRequest(observations=part) for part in parts]
        return self._create(spec, pairs, start, first)

    def define_model(
        self,
        step: _rules.Function,
        *,
        states: Mapping[str, Any],
        actions: Mapping[str, Any] | None = None,
        events: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        allowed: _rules.Function | None = None,
        start: Mapping[str, Any] | None = None,
        reachable: bool = False,
        rates: bool = False,
        flow: _rules.Function | None = None,
        gamma: float | None = None,
        costs: bool = False,
        build: bool = True,
        progress: Callable[[BuildProgress], object] | None = None,
        name: str = "",
    ) -> Model:
        """Hosts a model from its rules, which the server then builds.

        Each function is called once, on symbols. It may use arithmetic, comparisons, ``& | ~`` and
        NumPy's functions, such as ``where``, ``minimum`` and ``take``, but not ``if``.

        Args:
            step: A function of the state, action, events and parameters, ``(s, a, e, p)``. It returns
                a dict of the variables that change, the reward or a dict of named rewards, and
                perhaps whether the episode ends.
            states, actions: The values of each variable, as a range or a list. States and actions
                are all their combinations, with the last variable running fastest.
            events: For each independent event, the chances of 0, 1, 2, ..., as a list or as a
                function of ``(s, a, p)``.
            parameters: Numbers, or lists of them, which a question may change.
            allowed: A function of ``(s, a, p)``. A state that allows no action is terminal.
            start: The value of each state variable where episodes start.
            reachable: Keep only the states that `start` can reach.
            rates: Time is continuous. The one event has rates, and `step` says what each jump does.
            flow: With rates, a function of ``(s, a, p)`` that is paid for each unit of time.
            build: If false, the states are not listed, so there may be any number of them. The
                model can then only be simulated, or train a session.
            progress: Called now and then during a long build. An exception from it cancels that.
        """
        parts = _rules.trace(
            step,
            states=states,
            actions=actions or {},
            events=events or {},
            given=parameters,
            allowed=allowed,
            flow=flow,
            start=start,
            reachable=reachable,
        )
        spec = wire.ModelSpec(name=name, gamma=gamma, costs=costs, rates=rates, unbuilt=not build)
        requests = [wire.CreateModelRequest(rules=part) for part in parts]
        requests[0].spec.CopyFrom(spec)
        return self._build(spec, lambda: requests, progress)

    def model_from_env(self, env: Any, *, name: str = "") -> Model:
        """Hosts the table of a Gymnasium toy-text environment, without its time limit.

        One under a wrapper that may change its steps or rewards is refused.
        """
        return self._create(wire.ModelSpec(name=name), *_layouts.from_env(env), first=[])

    def load_model(
        self,
        path: Any,
        *,
        gamma: float | None = None,
        costs: bool = False,
        start: object = "",
        columns: Mapping[str, str] | None = None,
        normalize: bool = False,
        exact_labels: bool = False,
        labels: Path | None = None,
        state_rewards: Any = None,
        transition_rewards: Any = None,
        rates: bool = False,
        parameters: Mapping[str, Any] | None = None,
        properties: Path | None = None,
        build: bool = True,
        progress: Callable[[BuildProgress], object] | None = None,
        name: str = "",
    ) -> Model:
        """Hosts the model in a file, or in a pandas DataFrame with the columns of a table.

        Args:
            start: The label of the state where episodes start.
            columns: Headers that are not the usual ones, as in ``{"state": "stock"}``. An empty one
                says that the table has no such column.
            normalize: Take each pair's probabilities as counts or weights.
            exact_labels: Take labels as written, even if they look alike or like missing values.
            labels: For a ``.tra`` file, in place of the one beside it.
            state_rewards, transition_rewards: The same or, for a table with no rewards, a second
                table that has them. That may also be a DataFrame, a Series or a mapping.
            rates: Take the numbers of a table or ``.tra`` file as rates, in continuous time.
            parameters: The values of the constants of a file in PRISM's language.
            properties: A file of PRISM's properties, which questions may then name.
            build, progress: For PRISM's language, as in `define_model`.
        """
        labels = labels or _files.labels_beside(path)
        given = {"state_rewards_": state_rewards, "transition_rewards_": transition_rewards}
        rewards = {prefix: _reward_table(one) for prefix, one in given.items() if one is not None}
        nearby = _files.nearby_rewards(path, list(rewards.values()))

        def data() -> Iterator[wire.CreateModelRequest]:
            parts = [table_parts(table, prefix) for prefix, table in rewards.items()]
            if labels:
                parts.append({"labels_file": piece} for piece in pieces(labels))
            parts.append({"nearby_files": {f.name: piece}} for f in nearby for piece in pieces(f))
            parts.append(table_parts(path))
            return (
                wire.CreateModelRequest(**part)
                for part in itertools.chain([{"spec": spec}], *parts)
            )

        spec = wire.ModelSpec(
            name=name,
            gamma=gamma,
            costs=costs,
            start="" if start is None else _frames.label(start),
            columns=columns,
            normalize=normalize,
            exact_labels=exact_labels,
            rates=rates,
            parameters=_rules.parameters(parameters),
            properties=b"".join(pieces(properties)) if properties else b"",
            unbuilt=not build,
        )
        return self._build(spec, data, progress)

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
        policy: PolicyLike | None = None,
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
        of `features`, and `feature_table` holds the anchors or points that a spec needs.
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
        if policy is not None:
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
        return self._join(reply.session, created=True)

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

    def _create(
        self,
        spec: wire.ModelSpec,
        pairs: _layouts.Pairs | _layouts.Outcomes,
        start: ArrayLike | None,
        first: list[wire.CreateModelRequest],
    ) -> Model:
        spec.states = pairs.states
        if isinstance(pairs, _layouts.Pairs):
            spec.expected_pairs, spec.expected_transitions = pairs.matrix.shape[0], pairs.matrix.nnz
        if spec.states == 0:
            raise InputError("P has no columns; it needs one for each state", "BAD_MODEL")
        if start is not None:
            chances = {"start": _columns.floats("start", start, spec.states)}
            first += [wire.CreateModelRequest(columns=part) for part in _columns.chunks(chances)]
        with self._server.memory.upload() if self._server else nullcontext(b"".join) as carry:

            def requests() -> Iterable[Request]:
                opening = wire.CreateModelRequest(spec=spec)
                return itertools.chain([opening], first, map(carry, pairs.requests()))

            self._connection.will_create(spec.name)
            method = "ModelService/CreateModel"
            reply = self._connection.upload(method, requests, wire.CreateModelResponse)
        return Model(self._connection, reply.model, created=True)

    def _build(
        self,
        spec: wire.ModelSpec,
        parts: Callable[[], Iterable[wire.CreateModelRequest]],
        progress: Callable[[BuildProgress], object] | None,
    ) -> Model:
        def attempt(headers: Headers) -> wire.Model:
            requests = (wire.BuildModelRequest(part=part) for part in parts())
            method = "ModelService/BuildModel"
            replies = self._connection.stream(method, requests, wire.BuildModelResponse, headers)
            with closing(replies):
                for reply in replies:
                    if progress and reply.HasField("progress"):
                        now = reply.progress
                        progress(BuildProgress(now.states_done, now.states_found, now.transitions))
            return reply.model

        self._connection.will_create(spec.name)
        model = self._connection.retrying(attempt)
        return Model(self._connection, model, created=True, exact_labels=spec.exact_labels)


def _reward_table(rewards: Any) -> Any:
    if isinstance(rewards, Mapping):
        rewards = _display.pandas().Series(rewards)
    if not _frames.is_series(rewards):
        return rewards
    header = "cost" if rewards.name in ("cost", "costs") else "reward"
    return _frames.by_state(rewards, header, header)


def _range(ends: tuple[float, float] | None) -> wire.Range | None:
    if ends is None:
        return None
    low, high = _columns.floats("a range", ends, 2)
    return wire.Range(low=low, high=high)
