"""Worst and best cases, against linear programs and against games over the sets' corners."""

import itertools

import numpy as np
import pandas as pd
import pytest
from problems import optimal_values, seeds, sparse_model
from scipy import optimize, stats
from test_cli import answer, run

import markval


class Uncertain:
    """A random model with a reward for each transition, and a radius or else intervals."""

    def __init__(self, seed, rewards=(-1, 0, 0, 0.5, 2), leak=0.0):
        rng = np.random.default_rng(seed)
        self.states, self.actions = rng.integers(3, 8), rng.integers(1, 4)
        self.P = (1 - leak) * sparse_model(rng, self.states, self.actions, 4 - (leak > 0))
        self.P[:, :, 0] += leak
        self.r = rng.choice(rewards, self.P.shape)
        self.radius = rng.choice([0.02, 0.1] if leak else [0.1, 0.5, 2]) if seed % 2 else None
        self.low = self.P * rng.choice([0.5, 0.9, 1] if leak else [0, 0.5, 1], self.P.shape)
        self.high = np.minimum(self.P * rng.choice([1, 1.3, 3], self.P.shape), 1)
        self.optimistic, self.sign = rng.random() < 0.3, rng.choice([-1, 1])
        self.nature = self.sign * (1 if self.optimistic else -1)
        self.policy = rng.dirichlet(np.ones(self.actions), self.states) if seed % 5 == 0 else None

    def ask(self, client, ends=False, **options):
        a, s, y = rows = np.nonzero(self.P)
        table = pd.DataFrame({"state": s, "action": a, "next_state": y, "reward": self.r[rows]})
        sets = {"probability": self.P} if self.radius else {"low": self.low, "high": self.high}
        table = table.assign(**{name: it[rows] for name, it in sets.items()})
        model = client.load_model(table[table.state >= ends].sort_values(["state", "action"]))
        options |= {"radius": self.radius, "optimistic": self.optimistic, "minimize": self.sign < 0}
        if self.policy is None:
            return model.solve(**options)
        return model.evaluate(self.policy * (np.arange(self.states) >= ends)[:, None], **options)

    def by_program(self, pair, worth):
        """Nature's mean of `worth`, over the chances p and the distances d >= |p - nominal|."""
        on = self.P[pair] > 0
        nominal, eye, zeros = self.P[pair][on], np.eye(on.sum()), np.zeros(on.sum())
        ends = (zeros, zeros + 1) if self.radius else (self.low[pair][on], self.high[pair][on])
        found = optimize.linprog(
            np.r_[-self.nature * worth[on], zeros],
            np.block([[eye, -eye], [-eye, -eye], [zeros, zeros + 1]]),
            np.r_[nominal, -nominal, self.radius or 2],
            [np.r_[zeros + 1, zeros]],
            [1],
            [*zip(*ends, strict=True), *[(0, None)] * len(eye)],
        )
        return -self.nature * found.fun

    def corners(self):
        """`[A, S, 24, S]`: the best distribution for each order of up to four successors."""
        found = np.zeros((*self.P.shape[:2], 24, self.states))
        for pair in np.ndindex(self.P.shape[:2]):
            orders = itertools.cycle(itertools.permutations(np.flatnonzero(self.P[pair])))
            for corner, order in zip(found[pair], map(list, orders), strict=False):
                low, room = self.low[pair][order], (self.high - self.low)[pair][order]
                sums = low.cumsum() + np.minimum(room.cumsum(), 1 - low.sum())
                if self.radius:
                    sums = np.minimum(self.P[pair][order].cumsum() + self.radius / 2, 1)
                corner[order] = np.diff(sums, prepend=0)
        return np.where(found > 1e-14, found, 0)

    def choose(self, q):
        if self.policy is not None:
            return (self.policy.T * q).sum(axis=0)
        return self.sign * (self.sign * q).max(axis=0)

    def iterate(self, steps, gamma=1, first=None, paid=True):
        """Value iteration from 0, where state 0 keeps the value `first` if there is one."""
        corners, values = self.corners(), np.eye(self.states)[0] * (first or 0)
        reward = paid * np.einsum("asky,asy->ask", corners, self.r)
        for _ in range(steps):
            q = self.nature * (self.nature * (reward + gamma * corners @ values)).max(axis=2)
            before, values = values, self.choose(q)
            values[0] = values[0] if first is None else first
            if (values == before).all():
                break
        return values


def test_discounted_values_solve_the_equation_of_linear_programs(client):
    for seed in seeds(30):
        it = Uncertain(seed)
        found = it.ask(client, gamma=0.9, tolerance=1e-9)
        pairs = np.ndindex(it.actions, it.states)
        q = [it.by_program(pair, it.r[pair] + 0.9 * found.values) for pair in pairs]
        assert it.choose(np.reshape(q, (it.actions, -1))) == pytest.approx(found.values, abs=1e-8)


QUESTIONS = {
    "discounted": ({}, {"gamma": 0.99}, {"steps": 3500, "gamma": 0.99}),
    "horizon": ({}, {"horizon": 7, "gamma": 0.9}, {"steps": 7, "gamma": 0.9}),
    "total": ({"leak": 0.1}, {"gamma": 1, "ends": True}, {"steps": 2000, "first": 0}),
    "until": ({"leak": 0.1, "rewards": (0, 1, 3)}, {"target": 0}, {"steps": 2000, "first": 0}),
    "reach": ({}, {"target": 0, "reach": True}, {"steps": 20_000, "first": 1, "paid": False}),
    "reach in time": (
        {},
        {"target": 0, "reach": True, "horizon": 4},
        {"steps": 4, "first": 1, "paid": False},
    ),
}


@pytest.mark.parametrize("kind", QUESTIONS)
def test_values_are_those_of_the_game_within_their_bound(client, kind):
    made, asked, iterated = QUESTIONS[kind]
    for seed in seeds(60):
        it = Uncertain(seed, **made)
        found, truth = it.ask(client, **asked), it.iterate(**iterated)
        if kind == "reach" and abs(truth - it.iterate(10_000, 1, 1, False)).max() > 1e-12:
            assert (truth <= found.values + found.error_bound).all()  # It is still rising.
        else:
            assert abs(found.values - truth).max() <= found.error_bound + 1e-10, seed


@pytest.mark.parametrize("kind", ["discounted", "total", "reach"])
def test_the_adversary_holds_the_policy_to_its_value(client, kind):
    made, asked, _ = QUESTIONS[kind]
    for seed in seeds(30):
        it = Uncertain(seed, **made)
        found = it.ask(client, adversary=True, **asked)
        policy = found.policy if it.policy is None else it.policy.copy()
        if it.policy is not None and "ends" in asked:
            policy[0] = 0
        plain = {name: value for name, value in asked.items() if name != "ends"}
        again = client.load_model(found.adversary.to_pandas()).evaluate(policy, **plain)
        assert again.values == pytest.approx(found.values, abs=3e-6), seed


def test_intervals_from_counts_hold_the_true_value(client):
    for seed in seeds(40):
        rng = np.random.default_rng(seed)
        P, r = sparse_model(rng, 5, 2), rng.random((5, 2))
        widths = []
        for size in 6, 60_000:
            counts = rng.multinomial(size, P)
            model = client.create_model(counts, r, normalize=True, start=np.eye(5)[0])
            low, high = model.solve(gamma=0.8, confidence=0.95).interval
            assert low <= optimal_values(P, r, 0.8)[0] <= high
            widths.append(high - low)
        assert widths[1] < 0.2 * widths[0] + 1e-5


def test_a_table_of_counts_says_that_it_is_uncertain():
    table = "state,action,next_state,count,reward\nup,a,up,30,1\nup,a,down,9,1\n"
    command = "solve", "-", "--gamma", 1, "--start", "up"
    assert "--confidence 0.95 allows for their error" in run(*command, input=table).stderr
    low, high = answer(*command, "--confidence", 0.95, input=table)["interval"]
    exact = stats.binomtest(9, 39).proportion_ci()
    assert 1.5 < low < 1 / exact.high
    assert 1 / exact.low < high < 25


PROGRAM = """mdp
module m
  x : [0..2];
  [try] x=0 -> [0.3,0.6] : (x'=1) + [0.1,0.3] : (x'=2) + [0.2,0.5] : true;
  [bet] x=0 -> [0.4,0.6] : (x'=1) + [0.4,0.6] : (x'=2);
endmodule
"""


def test_intervals_in_prisms_language(tmp_path):
    (file := tmp_path / "m.prism").write_text(PROGRAM)
    for aims, value in {"maxmin": 0.5, "maxmax": 6 / 7, "minmin": 0.4, "minmax": 0.6}.items():
        found = answer("solve", file, "--property", f"P{aims}=? [ F x=1 ]")
        assert found["start_value"] == pytest.approx(value, abs=1e-6)
    run("solve", file, "--target", "x=1", "--reach", "--adversary", tmp_path / "worst.csv")
    again = answer("solve", tmp_path / "worst.csv", "--target", "x=1", "--reach")
    assert again["values"]["x=0"] == pytest.approx(0.5, abs=1e-6)


def test_intervals_are_never_taken_for_exact_chances(client, tmp_path):
    (tmp_path / "m.prism").write_text(PROGRAM)
    model = client.load_model(tmp_path / "m.prism")
    assert model.info().intervals
    again = client.load_model(
        model.read().to_pandas()[["state", "action", "next_state", "low", "high"]]
    )
    assert again.solve(target="x=1", reach=True).values[0] == pytest.approx(0.5)
    for use in (
        lambda: model.simulate("uniform", episodes=1),
        lambda: model.export(tmp_path / "m.umb"),
        lambda: model.solve(property="Smax=? [ x=1 ]"),
        lambda: model.solve(target="x=1", reach=True, radius=0.1),
    ):
        with pytest.raises(markval.MarkvalError, match=r"intervals|uncertain"):
            use()


def test_a_radius_moves_the_rewards_of_events_too(client):
    def step(s, a, e, p):
        return {"up": e.k == 0}, np.where(e.k == 1, -100, 10) + a.x * (e.k - 0.2)

    rules = client.define_model(
        step, states={"up": [False, True]}, actions={"x": range(2)}, events={"k": [0.9, 0.1]}
    )
    R = np.array([[[-100 + 0.8 * x, 10 - 0.2 * x]] * 2 for x in range(2)])
    arrays = client.create_model(np.tile([0.1, 0.9], (2, 2, 1)), R, layout="ass")
    for radius in 0, 0.2, 2:
        truth = arrays.solve(gamma=0.9, radius=radius).values
        assert rules.solve(gamma=0.9, radius=radius).values == pytest.approx(truth, abs=1e-5)
    assert truth == pytest.approx(-992)
