"""Learners that are fed experience."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from markval import (
    _columns,
    _display,
    _forks,
    _frames,
    _labels,
    _state_columns,
    _training,
    environments,
)
from markval import _wire_pb2 as wire
from markval._columns import Columns, Floats, Indices
from markval._connection import Connection, in_python
from markval._files import Path, as_frame, can_be_read_twice, replacing, table_parts
from markval._producer import BATCH_ROWS, Producer, Unflushed
from markval._progress import ProgressBar
from markval._state_columns import FramePolicy, Headers
from markval.environments import Score, Training
from markval.errors import EstimateWarning, InputError, MarkvalError
from markval.features import FeatureModel, join_model, join_weights
from markval.model import Model
from markval.policy import Policy, PolicyLike, join_choices, sources
from markval.session_info import Estimate, SessionInfo, decode_estimate, decode_info
from markval.spaces import by_action, decode_box, state_column, state_columns


class Session:
    """A learner on the server, and one stream to it.

    Queries first wait for all that this object has sent. They take one state or an array of them,
    and answer in the same shape. A finite state is an index or a label; labels are looked up by a
    further query about all states. Threads may share the object, and then take turns.
    """

    def __init__(
        self, connection: Connection, spec: wire.SessionSpec, unflushed: Unflushed, created: bool
    ) -> None:
        self._name = spec.name
        self._describe(spec)
        self._function: FramePolicy | None = None  # The policy to evaluate, if it is one.
        self._connection = connection
        self._unflushed = unflushed
        self._lease = connection.lease("Session", spec.name, created)
        self._producer = self._new_producer()

    def _describe(self, spec: wire.SessionSpec) -> None:
        self._spec = spec
        self._box = decode_box(spec.box)
        self._suffix = "_vector" if self._box else ""  # Of the wire's columns of states.

    @property
    def name(self) -> str:
        """By which others join it. So once this is read, a scratch session outlasts its handle."""
        if self._lease:
            self._lease.cancel()
        return self._name

    def __repr__(self) -> str:
        spec = self._spec
        return _display.describe(
            self, self._name, method=spec.method, gamma=spec.gamma, features=spec.features or None
        )

    def send(
        self,
        *,
        action: ArrayLike,
        state: ArrayLike | None = None,
        reward: ArrayLike | None = None,
        next_state: ArrayLike | None = None,
        observation: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        lane: ArrayLike | None = None,
        probability: ArrayLike | None = None,
    ) -> None:
        """Copies and sends transitions, and blocks only while too much is unacknowledged.

        A bad row raises `InputError` from this call or a later one, with its index and the count
        applied. Nothing sent after it is applied, and the session can be used again.

        A worker process may be ended with no warning, so there it waits until the server has them.

        Args:
            state, action, reward, next_state: An entry for each transition. States are indices, or
                rows of numbers. Actions are indices.
            observation: In a POMDP, it replaces both states, and `reward` may be left out.
            terminated: Nothing more is earned after this transition.
            truncated: The episode was cut here, as by a time limit, so what follows still counts.
            lane: Which copy of the simulator it comes from. Each has its own episode.
            probability: The chance with which the action was chosen.
        """
        given = (
            action,
            state,
            reward,
            next_state,
            observation,
            terminated,
            truncated,
            lane,
            probability,
        )
        action, state, reward, next_state, observation, terminated, truncated, lane, probability = (
            _frames.side_by_side(dict(enumerate(given))).values()
        )
        if self._function and not self._spec.box.columns:
            raise InputError("a policy that is a function needs a log first", "BAD_POLICY")
        try:
            actions = _columns.indices("action", action)
            columns: dict[str, Any] = {"action": actions}
            for name, values, convert in (
                ("reward", reward, _columns.floats),
                ("observation", observation, _columns.indices),
                ("terminated", terminated, _columns.flags),
                ("truncated", truncated, _columns.flags),
                ("lane", lane, _columns.indices),
                ("probability", probability, _columns.floats),
            ):
                if values is not None:
                    columns[name] = convert(name, values, len(actions))
            for name, values in (("state", state), ("next_state", next_state)):
                if values is None:
                    continue
                column, _ = state_column(name, self._from_frame(values), self._box)
                if len(column) != len(actions):
                    raise InputError(
                        f"{name} has shape {np.shape(values)}; it must hold {len(actions)} states"
                    )
                columns[name + self._suffix] = column
        except InputError as error:
            error.reason, error.applied = "BAD_BATCH", 0
            raise
        rows = _columns.rows_within(columns, BATCH_ROWS)
        with self._own_producer().lock:
            self._unflushed.producers.add(self._producer)
            before = self._producer.sequence
            try:
                for row in range(0, len(actions), rows):
                    self._producer.write(_columns.cut(columns, row, row + rows), row)
            except MarkvalError as error:
                if error.sequence is not None:
                    raise
                kept = min((self._producer.sequence - before) * rows, len(actions))
                text = (
                    f"{error}; the first {kept} rows of this call are kept, to be sent by the next"
                )
                raise type(error)(text, error.reason, applied=kept) from None
            if _forks.in_worker():
                self._producer.await_applied()

    def flush(self) -> None:
        """Returns once all that was sent is applied and safe."""
        self._unflushed.flush_one(self._own_producer())

    def import_log(
        self,
        path: Any,
        *,
        columns: Headers | None = None,
        exact_labels: bool = False,
        sort: bool = False,
        progress: bool = True,
    ) -> list[str]:
        """Applies a log file or pandas DataFrame, whole or not at all, and returns its summary.

        Args:
            columns: Headers that are not the usual ones, as in ``{"state": ["plan", "usage"]}``.
                An empty one says that the log has no such column. ``"policy"`` names a column with
                the action that a policy to evaluate would take.
            exact_labels: Take labels as written, even if they look alike or like missing values.
            sort: Have the server hold the whole log before it learns. A log that is out of order
                needs that only if it cannot be read twice, as from a pipe.
            progress: Show a bar during a long import, in a terminal or notebook.
        """
        self.flush()
        log, headers = path, columns
        if self._function:
            known = self._spec.box.columns
            log, headers = _state_columns.with_policy(path, columns, known, self._function)
        first = wire.ImportLogRequest(
            session=self._name,
            columns=_state_columns.joined(headers),
            exact_labels=exact_labels,
            sort=sort,
        )
        log, method = as_frame(log), "SessionService/ImportLog"
        try:
            with ProgressBar(progress) as bar:
                rest = (wire.ImportLogRequest(**it) for it in bar.sending(table_parts(log), log))
                requests = itertools.chain([first], rest)
                (reply,) = self._connection.stream(method, requests, wire.ImportLogResponse)
        except InputError as error:
            if error.reason != "OUT_OF_ORDER" or sort or not can_be_read_twice(path):
                raise
        else:
            self._describe(reply.session.spec)
            return list(reply.notes)
        return self.import_log(
            path, columns=columns, exact_labels=exact_labels, sort=True, progress=progress
        )

    def act(
        self,
        states: ArrayLike | None = None,
        *,
        explore: bool = True,
        allowed: ArrayLike | None = None,
        lane: ArrayLike = 0,
    ) -> Any:
        """Actions to take. Without `explore` they are the best known, from all data so far.

        `allowed` has a flag for each state and action, which says if it may be taken. In a POMDP,
        with no `states`, it acts on the belief of each `lane`. A DataFrame of a log's columns gets
        labels, and other states get indices.
        """
        if (points := self._from_frame(states)) is not states:
            actions = self.act(points, explore=explore, allowed=allowed)
            return _state_columns.labelled(actions, self.labels()[1], states)
        if states is not None:
            states = self._by_label(states)
        if not explore:
            parts, shape = self._query(self.beliefs(lane) if states is None else states, allowed)
            best = _columns.join(parts, "policy", np.int32)
            if best.size == np.prod(shape) and (best >= 0).all():
                return best.reshape(shape)[()]
        return self.choose(states, explore=explore, allowed=allowed, lane=lane)[0]

    def choose(
        self,
        states: ArrayLike | None = None,
        *,
        explore: bool = True,
        allowed: ArrayLike | None = None,
        lane: ArrayLike = 0,
    ) -> tuple[Indices, Floats]:
        """Actions and their chances, in one round trip that never waits for a solve.

        That holds for indices and points. Looking labels up is a query, which may wait.
        """
        allowed = by_action(allowed, lambda: self.labels()[1])
        if states is None:
            columns, shape = state_columns("act_in_lane", lane, allowed, None)
        else:
            columns, shape = state_columns("act_on", self._by_label(states), allowed, self._box)
        with self._own_producer().lock:
            replies = [
                self._producer.ask(wire.StreamRequest(greedy=not explore, **fields))
                for fields in _columns.chunks(columns)
            ]
        return join_choices(replies, shape)

    def beliefs(self, lane: ArrayLike = 0) -> Floats:
        """In a POMDP, the belief of one of this object's lanes, or of each of many."""
        lanes, shape = state_column("lane", lane, None)
        states = len(self._box.low) if self._box else 1
        step, parts = min(_columns.ROWS, (1 << 18) // states), []
        with self._own_producer().lock:
            for at in range(0, len(lanes), step):
                fields = _columns.fields({"act_in_lane": lanes[at : at + step]})
                parts.append(self._producer.ask(wire.StreamRequest(beliefs=True, **fields)))
        return _columns.join(parts, "belief", np.float64).reshape(*shape, states)

    def train(
        self,
        env: Any,
        steps: int,
        *,
        seed: int | None = None,
        progress: bool | Callable[[Training], object] = True,
        **options: Unpack[_training.Simulated],
    ) -> Training:
        """Resets a Gymnasium environment or vector environment, and learns from at least `steps`.

        Progress is shown on standard error, or passed to a function. It obeys an ``action_mask``
        in the environment's info or observation, and its method ``action_masks``.

        `env` may instead be a model from rules, which the server then simulates. That takes more
        options: a `policy` to follow in place of the session's own actions, and `max_steps`,
        `reward` and `parameters` as in `Model.simulate`.
        """
        if isinstance(env, Model):
            self.flush()
            training = _training.on_model(
                self._connection, self._name, env, steps, seed, progress, options
            )
            self._warn(self.info().warning, stacklevel=3)
            return training
        if options:
            raise InputError(f"{min(options)} is for training on a model from rules", "BAD_OPTION")
        _training.check_fits(env, self.info())
        lanes = environments.Lanes(env, seed)
        small = lanes.states.nbytes + 16 * lanes.count < 1 << 19  # A step fits in one message.

        def exchange(rows: Columns | None, states: Any, allowed: Any) -> tuple[Indices, Floats]:
            if not small:
                if rows:
                    self.send(**rows)
                return self.choose(states, allowed=allowed)
            asked = {"act_on" + self._suffix: states}
            if allowed is not None:
                asked["allowed"] = allowed
            if rows and self._box:
                rows["state_vector"] = rows.pop("state")
                rows["next_state_vector"] = rows.pop("next_state")
            request = wire.StreamRequest(keep_up=True, **_columns.fields(asked))
            with self._own_producer().lock:
                self._unflushed.producers.add(self._producer)
                reply = self._producer.ask(request, rows and _columns.cut(rows, 0, lanes.count))
            return np.frombuffer(reply.action, np.int32), np.frombuffer(reply.probability)

        training, rest = environments.train(exchange, lanes, steps, progress)
        if rest:
            self.send(**rest)
        self._warn(self.info().warning, stacklevel=3)
        return training

    def score(
        self, env: Any, *, episodes: int = 100, seed: int | None = None, max_steps: int = 100_000
    ) -> Score:
        """The mean undiscounted return of the greedy policy, which learns nothing from it."""
        if isinstance(env, Model):
            raise InputError(
                "score takes an environment; for a model, "
                "use model.evaluate(session.save_policy())",
                "BAD_OPTION",
            )
        _training.check_fits(env, self.info())
        self._query([])  # Brings a solve up to date.

        def act(states: Any, allowed: Any) -> Indices:
            return self.choose(states, explore=False, allowed=allowed)[0]

        return environments.score(act, env, episodes, seed, max_steps)

    def values(self, states: ArrayLike | None = None) -> Floats:
        """The learned values of these states, or of all finite ones. Warns if any has no data."""
        parts, shape = self._query(states)
        coverage = _columns.join(parts, "coverage", np.float64)
        if states is not None and (unknown := np.count_nonzero(coverage == 0)):
            self._warn(f"there is no data for {unknown} of these {len(coverage)} states", 3)
        return _columns.join(parts, "values", np.float64).reshape(shape)[()]

    def q(self, states: ArrayLike | None = None) -> Floats:
        """The value of each action in these states; NaN where it was never tried."""
        parts, shape = self._query(states, q=True)
        q = _join_q(parts)
        return q.reshape(*shape, q.shape[1])

    def coverage(self, states: ArrayLike | None = None) -> Floats:
        """From 0 to 1, how much of each value rests on data.

        For ``model``, it is one minus the discounted chance of reaching a state or action that was
        never tried. For most other methods, it is the share of the state's features that had data.
        """
        parts, shape = self._query(states)
        return _columns.join(parts, "coverage", np.float64).reshape(shape)[()]

    def estimate(
        self,
        start: ArrayLike | None = None,
        *,
        against: PolicyLike | FramePolicy | None = None,
        rules: bool = False,
    ) -> Estimate:
        """The mean value of where episodes start, with an interval where the method has one.

        `start` is one state, a chance for each finite state (in a Series, by label), or equally
        likely labels or points of a box. By default it is where the episodes in the data began.

        With `against`, it is how much more that is than another policy's value, judged on the same
        data. That is any form of policy, or ``"logged"`` for the behaviour behind the data.

        With `rules`, a policy that is learned from a log's columns is also stated in a few lines.

        Warns of any reason not to trust it.
        """
        series: Any = start if _frames.is_series(start) else None
        if series is not None and not self._box and not _columns.has_text(series):
            start = _frames.chances("start", start, self._state_labels())
        logged = isinstance(against, str) and against == "logged"
        other = [] if against is None or logged else self._baseline(against)
        wanted: dict[str, Any] = {
            "estimate": True,
            "against_logged": logged,
            "against": other,
            "rules": rules,
        }
        if start is None or self._box or np.ndim(start) == 0 or _columns.has_text(start):
            parts, _ = self._query([] if start is None else start, **wanted)
        else:
            parts, _ = self._query(None, chance=_columns.floats("start", start), **wanted)
        estimate = parts[0].estimate
        for warning in estimate.warnings:
            self._warn(in_python(warning), stacklevel=3)
        return decode_estimate(parts[0])

    def _baseline(self, policy: PolicyLike | FramePolicy) -> list[wire.QueryRequest]:
        if not callable(policy):
            return [wire.QueryRequest(against=part) for part in sources(policy, None, False)]
        self.info()
        parts, columns = self._query([], kept_states=True)[0], self._spec.box.columns
        if not columns:
            raise InputError("a function needs a session on a log's columns", "BAD_POLICY")
        points = _columns.join(parts, "kept_states", np.float64).reshape(-1, len(columns))
        actions = _state_columns.actions_at(policy, points, columns, self.labels()[1])
        return [wire.QueryRequest(**part) for part in _columns.chunks({"against_actions": actions})]

    def weights(self) -> Floats:
        """The weights. Those of actions have a row for each feature, and NaN where untried."""
        return join_weights([part.weights for part in self._query([], weights=True)[0]])

    def thin_anchors(self) -> Indices:
        """The places in `weights`, one to a row, of the anchors with under 10 visits."""
        parts = [part.weights for part in self._query([], weights=True)[0]]
        thin = _columns.join(parts, "thin", np.int32)
        return np.transpose(np.unravel_index(thin, join_weights(parts).shape)).astype(np.int32)

    def feature_model(self) -> FeatureModel:
        """The feature-level model that ``lstd`` with lambda 0, or ``model``, has estimated."""
        return join_model([part.feature_model for part in self._query([], feature_model=True)[0]])

    def save_policy(self, name: str = "") -> Policy:
        """Hosts the greedy policy as it stands."""
        self.flush()
        self._connection.will_create(name)
        request = wire.SavePolicyRequest(session=self._name, name=name)
        reply = self._connection.call("SessionService/SavePolicy", request, wire.SavePolicyResponse)
        return Policy(self._connection, reply.policy, created=True)

    def save_model(self, name: str = "") -> Model:
        """Hosts the model that a ``model`` session has counted, with the pairs that were tried."""
        self.flush()
        self._connection.will_create(name)
        request = wire.SaveModelRequest(session=self._name, name=name)
        reply = self._connection.call("SessionService/SaveModel", request, wire.SaveModelResponse)
        return Model(self._connection, reply.model, created=True)

    def labels(self) -> tuple[list[str], list[str]]:
        """The label of each state and of each action, which logs extend."""
        parts, _ = self._query([] if self._box else None)
        labels = _labels.join_labels(parts)
        return (
            _columns.spelled(labels.states, _count(parts)),
            _columns.spelled(labels.actions, self.info().actions),
        )

    def to_pandas(self, table: str = "values", *, states: ArrayLike | None = None) -> Any:
        """A DataFrame of what has been learned about these states, or about all finite ones.

        - ``"values"``: each state's `value` and `coverage`, and its best `action`, if learned.
        - ``"q"``: a row for each state, and a column for each action.
        - ``"weights"``: a row for each feature.

        The history of learning is ``info().to_pandas()``.
        """
        _display.check_table(table, ("values", "q", "weights"))
        if table == "weights":
            parts, _ = self._query([], weights=True)
            weights = join_weights([part.weights for part in parts])
            return _display.weights_frame(weights, _labels.join_labels(parts).actions)
        if states is not None:
            states = self._by_label(states)
        parts, _ = self._query(states, q=table == "q")
        labels = _labels.join_labels(parts)
        if states is None:
            index = _labels.state_index(_count(parts), labels.states)
        elif self._box:
            axes = state_column("states", states, self._box)[0].T
            keys = _display.frame({f"state_{i}": axis for i, axis in enumerate(axes)})
            index = keys.set_index(list(keys)).index
        else:
            every, _ = self._query(None)  # Only a query about all states gives their labels.
            index = _labels.state_index(_count(every), _labels.join_labels(every).states)
            index = index[state_column("states", states, None)[0]]
        if table == "q":
            return _display.by_action(_join_q(parts), index, labels.actions)
        best = _columns.join(parts, "policy", np.int32)
        columns = {
            **(_labels.columns("action", best, labels.actions) if best.size else {}),
            "value": _columns.join(parts, "values", np.float64),
            "coverage": _columns.join(parts, "coverage", np.float64),
        }
        return _display.frame(columns, index)

    def report(self, path: Path) -> None:
        """Writes a page of HTML with the estimate, the history of learning, values and policy."""
        parts, _ = self._query([], estimate=True, report=True)
        with replacing(path) as page:
            page.writelines(part.page for part in parts)

    def plot(self) -> Any:
        """A Matplotlib figure of the episodes' returns over time or, with none, the TD errors."""
        return self.info().plot()

    def info(self) -> SessionInfo:
        """Its settings, its counts, what theory promises of it, and the history of learning."""
        self.flush()
        request = wire.GetSessionRequest(name=self._name)
        reply = self._connection.call("SessionService/GetSession", request, wire.GetSessionResponse)
        self._describe(reply.session.spec)
        return decode_info(reply.session)

    def delete(self) -> None:
        """Removes the session from the server, and from its store."""
        with self._own_producer().lock:
            self._unflushed.producers.discard(self._producer)
            self._producer = self._new_producer()
        request = wire.DeleteSessionRequest(name=self._name)
        self._connection.call("SessionService/DeleteSession", request, wire.DeleteSessionResponse)

    def _new_producer(self) -> Producer:
        producer = Producer(self._connection, self._name)
        if self._lease:  # Rows for a session that has been freed need no flush.
            self._lease.on_end.append(
                functools.partial(self._unflushed.producers.discard, producer)
            )
        return producer

    def _own_producer(self) -> Producer:
        """A forked child gets a new one, since the server counts each one's batches once."""
        if self._producer.generation != _forks.generation:
            _forks.check()
            self._producer = self._new_producer()
        return self._producer

    def _from_frame(self, states: Any) -> Any:
        """States by name as points, if the session's are a log's columns. Others as they are."""
        if hasattr(states, "keys") and (self._spec.box.columns or not self._spec.actions):
            self.info()  # Any client's log may have added columns or categories.
        columns = self._spec.box.columns
        frame = _state_columns.as_frame(states, columns)
        return states if frame is None else _state_columns.points_of(frame, columns, self._function)

    def _by_label(self, states: Any) -> Any:
        states = self._from_frame(states)
        return states if self._box else _columns.by_label("state", states, self._state_labels)

    def _state_labels(self) -> list[str]:
        """Not kept, since any client's log may add to them."""
        parts = self._ask([wire.QueryRequest(session=self._name, all_states=True)])
        return _columns.spelled(_labels.join_labels(parts).states, _count(parts))

    def _query(
        self,
        states: ArrayLike | None,
        allowed: ArrayLike | None = None,
        chance: Floats | None = None,
        against: Sequence[wire.QueryRequest] = (),
        **wanted: Any,
    ) -> tuple[list[wire.QueryResponse], tuple[int, ...]]:
        allowed = by_action(allowed, lambda: self.labels()[1])
        columns, shape = state_columns(
            "state", [] if states is None else self._by_label(states), allowed, self._box
        )
        if chance is not None:
            columns["chance"] = chance
        requests = [
            wire.QueryRequest(
                session=self._name, all_states=states is None, valuations=True, **wanted, **fields
            )
            for fields in _columns.chunks(columns)
        ]
        parts = self._ask([*requests, *against])
        self._warn(parts[0].warning, stacklevel=4)
        return parts, (-1,) if states is None else shape

    def _ask(self, requests: list[wire.QueryRequest]) -> list[wire.QueryResponse]:
        self.flush()
        connection, method = self._connection, "SessionService/Query"
        return connection.retrying(
            lambda _: list(connection.stream(method, requests, wire.QueryResponse))
        )

    def _warn(self, text: str, stacklevel: int) -> None:
        if text:
            warnings.warn(f"session {self._name}: {text}", EstimateWarning, stacklevel=stacklevel)


def _count(parts: list[wire.QueryResponse]) -> int:
    """How many states were answered for."""
    return sum(len(part.values) for part in parts) // 8


def _join_q(parts: list[wire.QueryResponse]) -> Floats:
    values, count = _columns.join(parts, "q", np.float64), _count(parts)
    return values.reshape(count, len(values) // max(count, 1))
