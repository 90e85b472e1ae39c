"""The loops around a solve, each beside the way that it is done without markval.

    build/peers/bin/pip install 'stormpy==2.*'
    ./dev bench questions [buses|cohort|equilibrium|queue|robust ...] [--seed N]

Our times include hosting the model. Each is the best of three, unless one run takes over 5 seconds.
"""

import argparse
import functools
import tempfile
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

import markval

PATIENCE = 120  # The seconds that HiGHS gets.
GENEROUS = SimpleNamespace(r=0.05, w=2)  # Prices at which all that is ever affordable is.
RUIN = -1e6


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def race(job: str, ours: Callable[[], Any], within: float, **peers: Callable[[], Any]) -> None:
    """A peer that gives up returns None, and one that answers another question returns []."""
    seconds, answer = timed(ours)
    line = f"{job:44} {seconds:8.4f} s"
    for name, peer in peers.items():
        theirs, other = timed(peer)
        if other is not None and np.size(other):
            np.testing.assert_allclose(answer, other, atol=within, err_msg=f"{job}, {name}")
        line += f" | {name} {'over ' * (other is None)}{theirs:.4f} s, {theirs / seconds:.2f}x"
    print(line, flush=True)


def buses(client: Any, rng: Any, size: int) -> None:
    """Rust's (1987) nested fixed point, on a simulated fleet."""
    gamma, steps = 0.9999, rng.dirichlet(np.ones(2 + size // 90))
    keep = sum(
        p * np.eye(size)[np.minimum(np.arange(size) + j, size - 1)] for j, p in enumerate(steps)
    )
    P = np.array([keep, keep[[0] * size]])
    wear = np.c_[-0.09 * np.arange(size) / size, np.zeros(size)]
    costs = {"engine": np.tile([0, -1.0], (size, 1)), "upkeep": wear}
    basis = np.array(list(costs.values()))

    def by_hand(theta: Any, values: Any) -> tuple[Any, Any, Any]:
        while True:
            q = np.tensordot(theta, basis, 1) + gamma * (P @ values).T
            backed_up = np.logaddexp(q[:, 0], q[:, 1])
            chances = np.exp(q - backed_up[:, None])
            system = np.eye(size) - gamma * (chances[:, :1] * P[0] + chances[:, 1:] * P[1, 0])
            if np.ptp(backed_up - values) < 1e-10:
                slopes = np.linalg.solve(system, (basis * chances).sum(2).T)
                return values, chances, basis + gamma * (P @ slopes).T
            values = values + np.linalg.solve(system, backed_up - values)

    x = rng.integers(size, size=4000)
    truth = by_hand([rng.uniform(6, 10), rng.uniform(2, 4)], np.zeros(size))[1]
    replaced = (rng.random(len(x)) < truth[x, 1]).astype(int)
    counts = np.bincount(2 * x + replaced, minlength=2 * size).reshape(size, 2)

    def fit(solve: Callable[[Any, Any], Any]) -> Any:
        values = np.zeros(size)

        def misfit(theta: Any) -> tuple[float, Any]:
            nonlocal values
            values, chances, gradient = solve(theta, values)
            slopes = gradient - (chances * gradient).sum(2, keepdims=True)
            return -special.xlogy(counts, chances).sum(), -(counts * slopes).sum((1, 2))

        return optimize.minimize(misfit, [2, 10], jac=True, options={"gtol": 1e-3}).x

    def ours() -> Any:
        model = client.create_model(P, costs, gamma=gamma)

        def solve(theta: Any, values: Any) -> tuple[Any, Any, Any]:
            weights = dict(zip(costs, theta, strict=True))
            it = model.solve(reward=weights, temperature=1, gradient=True, initial_values=values)
            return it.values, it.chances, np.array(list(it.gradient.values()))

        return fit(solve)

    race(f"bus engines, {size} states", ours, 1e-2, NumPy=lambda: fit(by_hand))


def cohort(client: Any, rng: Any, horizon: int | None) -> None:
    """A disease with 299 grades, which may improve, stay, worsen or kill."""
    size, draws, gamma = 300, 1000, 0.97
    alive = np.arange(size - 1)
    rows = np.r_[np.repeat(alive, 4), size - 1]
    columns = np.r_[np.c_[alive - 1, alive, alive + 1, 0 * alive + size - 1].ravel(), size - 1]
    kept = np.unique(rows * size + np.maximum(columns, 0))
    rows, columns = np.divmod(kept, size)
    first = np.searchsorted(rows, np.arange(size))
    chances = rng.gamma(np.where(columns == size - 1, 2 + rows / 30, 30), size=(draws, len(rows)))
    chances /= np.add.reduceat(chances, first, axis=1)[:, rows]
    pay = rng.gamma(20, 0.05, (2, draws, size)) * [
        [np.r_[100 + 10 * alive, 0]],
        [np.r_[1 - alive / 400, 0]],
    ]
    start = np.eye(size)[20]

    def ours() -> Any:
        P = sparse.csr_array((chances[0], (rows, columns)))
        model = client.create_model(P, {"cost": pay[0, 0], "qaly": pay[1, 0]}, start=start)
        rewards = {"cost": pay[0], "qaly": pay[1]}
        table = model.sweep(gamma=gamma, horizon=horizon, probabilities=chances, rewards=rewards)
        return np.array([table["cost"], table["qaly"]])

    def dense() -> Any:
        P, visits = np.zeros((size, size)), np.zeros((draws, size))
        for draw in range(draws):
            P[rows, columns] = gamma * chances[draw]
            now = start if horizon else np.linalg.solve(np.eye(size) - P.T, start)
            for _ in range(horizon - 1 if horizon else 0):
                visits[draw] += now
                now = now @ P
            visits[draw] += now
        return (pay * visits).sum(2)

    def all_draws_at_once() -> Any:
        order = np.argsort(columns, kind="stable")
        weights, ends = gamma * chances.T[order], np.searchsorted(columns[order], np.arange(size))
        now, visits = np.tile(start[:, None], draws), 0
        for _ in range(horizon or 10_000):
            visits += now
            now = np.add.reduceat(weights * now[rows[order]], ends)
            if now[:-1].sum(0).max() < 1e-11:
                break
        return (pay * np.transpose(visits)).sum(2)

    job = f"1,000 draws of a cohort, {f'{horizon} cycles' if horizon else 'for life'}"
    race(job, ours, 1e-4, dense=dense, vectorised=all_draws_at_once)


def equilibrium(client: Any, rng: Any, levels: int) -> None:
    """Aiyagari's (1994) economy: the interest rate at which savings meet the demand for capital."""
    import quantecon

    size, beta, alpha, delta = 5000, 0.96, 0.33, 0.05
    chain = quantecon.markov.rouwenhorst(levels, rng.uniform(0.7, 0.9), rng.uniform(0.2, 0.3))
    income, assets = np.exp(chain.state_values), np.linspace(0, 50, size // levels)

    def clear(supply: Callable[[float, float, Any], tuple[Any, Any]]) -> float:
        low, high, values = 0.0, 1 / beta - 1, None
        for _ in range(12):
            r = (low + high) / 2
            demand = (alpha / (r + delta)) ** (1 / (1 - alpha))
            values, shares = supply(r, (1 - alpha) * demand**alpha, values)
            low, high = (low, r) if shares @ np.repeat(assets, levels) > demand else (r, high)
        return r

    def cash(s: Any, a: Any, p: Any) -> Any:
        return p.w * np.take(income, s.z) + (1 + p.r) * s.assets - a.saved

    def loop(model: Any, change: Callable[[float, float], Any], again: bool = False) -> float:
        def supply(r: float, w: float, values: Any) -> tuple[Any, Any]:
            changed = change(r, w)
            best = model.solve(gamma=beta, initial_values=values, **changed)
            run = model.evaluate(
                best.policy, average=True, occupancy=True, **(changed if again else {})
            )
            return best.values, run.occupancy

        return clear(supply)

    def by_rules(fixed: bool) -> float:
        """With `fixed` pairs, as the peer has, only the rewards are built again."""

        def step(s: Any, a: Any, e: Any, p: Any) -> Any:
            utility = np.log(cash(s, a, p))
            return {"assets": a.saved, "z": e.z}, np.where(
                cash(s, a, p) > 0, utility, RUIN
            ) if fixed else utility

        model = client.define_model(
            step,
            states={"assets": assets, "z": range(levels)},
            actions={"saved": assets},
            events={"z": lambda s, a, p: [np.take(column, s.z) for column in chain.P.T]},
            parameters={"r": 0.0, "w": 1.0},
            allowed=lambda s, a, p: cash(s, a, GENEROUS if fixed else p) > 0,
        )
        return loop(model, lambda r, w: {"parameters": {"r": r, "w": w}}, again=not fixed)

    have, z = np.repeat(assets, levels), np.tile(np.arange(levels), len(assets))
    states, actions = np.nonzero(
        (GENEROUS.w * income[z] + (1 + GENEROUS.r) * have)[:, None] > assets
    )

    def transitions() -> Any:
        columns = (levels * actions[:, None] + np.arange(levels)).ravel()
        first = levels * np.arange(len(states) + 1)
        return sparse.csr_matrix((chain.P[z[states]].ravel(), columns, first), (len(states), size))

    def rewards(r: float, w: float) -> Any:
        spent = (w * income[z] + (1 + r) * have)[states] - assets[actions]
        return np.log(spent, where=spent > 0, out=np.full(len(spent), RUIN))

    def by_arrays() -> float:
        model = client.create_model(transitions(), 0.0 * states, states=states, actions=actions)
        return loop(model, lambda r, w: {"rewards": rewards(r, w)})

    def peer() -> float:
        problem = quantecon.markov.DiscreteDP(0.0 * states, transitions(), beta, states, actions)

        def supply(r: float, w: float, values: Any) -> tuple[Any, Any]:
            problem.R[:] = rewards(r, w)
            best = problem.solve("modified_policy_iteration", v_init=values, epsilon=1e-6)
            balance = (best.mc.P.T - sparse.eye(size)).tocsc()
            rest = sparse.linalg.spsolve(balance[1:, 1:], -balance[1:, 0].toarray())
            return best.v, np.r_[1, rest] / (1 + rest.sum())

        return clear(supply)

    ways = {
        "rules": lambda: by_rules(True),
        "rebuilt": lambda: by_rules(False),
        "arrays": by_arrays,
    }
    for way, ours in ways.items():
        race(f"equilibrium, {len(assets)} x {levels} states, {way}", ours, 1e-4, QuantEcon=peer)


def queue(client: Any, rng: Any, room: int) -> None:
    """Two queues in series, with a limit on the share of arrivals that are turned away."""
    rates, limit = [rng.uniform(0.85, 0.95), rng.uniform(1.15, 1.25), 1.1], 0.02

    def step(s: Any, a: Any, e: Any, p: Any) -> Any:
        arrives, moves = (e.kind == 0) & (a.reject == 0), (e.kind == 1) & (a.idle == 0)
        leaves = (e.kind == 2) & (s.second > 0)
        return {"first": s.first + arrives - moves, "second": s.second + moves - leaves}, {}

    def allowed(s: Any, a: Any, p: Any) -> Any:
        may_serve = (s.first > 0) & (s.second < room)
        return ((s.first < room) | (a.reject == 1)) & (may_serve | (a.idle == 1))

    define = functools.partial(
        client.define_model,
        step,
        states=dict.fromkeys(["first", "second"], range(room + 1)),
        actions=dict.fromkeys(["reject", "idle"], range(2)),
        events={"kind": rates},
        flow=lambda s, a, p: {"cost": s.first + 2 * s.second + 18 * a.reject, "blocked": a.reject},
        allowed=allowed,
        rates=True,
        costs=True,
    )
    table = define().read()
    keys, pair = np.unique(4 * table["state"].astype(int) + table["action"], return_inverse=True)
    (first, second), reject = np.divmod(keys // 4, room + 1), keys % 4 // 2
    ends = np.r_[table["next_state"], table["state"]], np.tile(pair, 2)
    balance = sparse.coo_array((np.r_[table["rate"], -table["rate"]], ends))
    flows = sparse.vstack([balance, np.ones((1, len(keys)))]).tocsr()[1:]

    def highs(method: str) -> Any:
        found = optimize.linprog(
            first + 2 * second + 18 * reject,
            reject[None],
            [limit],
            flows,
            np.r_[np.zeros(flows.shape[0] - 1), 1],
            method=method,
            options={"time_limit": PATIENCE},
        )
        return found.fun if found.success else None

    race(
        f"constrained queue, {(room + 1) ** 2:,} states",
        lambda: define().solve(average=True, at_most={"blocked": limit}).gain,
        2e-2,
        **{method: functools.partial(highs, method) for method in ("highs-ds", "highs-ipm")},
    )


def robust(client: Any, rng: Any, side: int) -> None:
    """A slippery lake with holes and thin ice, whose chances are known to within a fifth."""
    import pandas as pd
    import stormpy

    size = side * side
    stops = rng.random(size) < 0.02
    stops[[0, -1]] = False, True
    state, action, slip = (
        it.ravel() for it in np.meshgrid(np.flatnonzero(~stops), range(4), range(3), indexing="ij")
    )
    move = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])[(action + slip - 1) % 4]
    after = np.clip(np.c_[np.divmod(state, side)] + move, 0, side - 1) @ [side, 1]
    table = pd.DataFrame({"state": state, "action": action, "next_state": after})
    table["probability"] = np.array([0.15, 0.7, 0.15])[slip]
    falls = table[slip == 0].assign(next_state=np.flatnonzero(stops)[0])
    falls["probability"] = rng.uniform(0, 1 / side, size)[falls.state]
    table["probability"] *= 1 - falls.probability.to_numpy().repeat(3)
    table = (
        pd.concat([table, falls]).groupby(["state", "action", "next_state"], as_index=False).sum()
    )
    table["reward"] = rng.random(size)[table.state]
    sets = table.assign(low=0.8 * table.probability, high=np.minimum(1.2 * table.probability, 1))
    plain, uncertain = client.load_model(table), client.load_model(sets.drop(columns="probability"))

    loops = pd.DataFrame({"state": np.flatnonzero(stops), "action": 0, "low": 1.0, "high": 1.0})
    rows = pd.concat([sets, loops.assign(next_state=loops.state)]).sort_values(["state", "action"])
    lines = ["@type: MDP", "@value_type: double-interval", "@parameters", "", "@reward_models", ""]
    lines += ["@nr_states", str(size), "@nr_choices", str(4 * size - 3 * len(loops)), "@model"]
    last = -1, -1
    for it in rows.itertuples():
        label = {0: " init", size - 1: " goal"}.get(it.state, "")
        lines += [f"state {it.state}{label}"] * (it.state != last[0])
        lines += [f"\taction {it.action}"] * ((it.state, it.action) != last)
        lines.append(f"\t\t{it.next_state} : [{it.low}, {it.high}]")
        last = it.state, it.action
    with tempfile.NamedTemporaryFile("w", suffix=".drn") as file:
        print(*lines, sep="\n", file=file, flush=True)
        lake = stormpy.build_model_from_drn[stormpy.Interval](file.name)

    def storm() -> float:
        (formula,) = stormpy.parse_properties('Pmax=? [ F "goal" ]')
        worst = stormpy.UncertaintyResolutionMode.ROBUST
        return stormpy.model_checking(lake, formula, uncertainty_resolution_mode=worst).get_value(0)

    def beside_plain(**question: Any) -> list[float]:
        plain.solve(**{name: it for name, it in question.items() if name != "radius"})
        return []

    reach = {"target": size - 1, "reach": True}
    for job, model, question in (
        ("intervals, reach", uncertain, reach),
        ("intervals, gamma 0.99", uncertain, {"gamma": 0.99}),
        ("radius 0.1, reach", plain, reach | {"radius": 0.1}),
        ("radius 0.1, gamma 0.99", plain, {"gamma": 0.99, "radius": 0.1}),
        ("radius 0.1, horizon 100", plain, {"horizon": 100, "radius": 0.1}),
    ):
        peers: dict[str, Any] = {"plain": functools.partial(beside_plain, **question)}
        peers |= {"Storm": storm} if question is reach else {}
        race(
            f"{job}, {size:,} states",
            lambda m=model, q=question: m.solve(**q).values[0],
            1e-2,
            **peers,
        )


JOBS = {
    buses: (90, 2000),
    cohort: (60, None),
    equilibrium: (2, 5, 25),
    queue: (99, 499),
    robust: (100, 300),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small", action="store_true", help="only the first size of each")
    arguments = parser.parse_args()
    with markval.connect() as connected:
        for run, sizes in JOBS.items():
            for one in (
                sizes[: 1 if arguments.small else None]
                if run.__name__ in (arguments.jobs or [run.__name__])
                else ()
            ):
                run(connected, np.random.default_rng(arguments.seed), one)
