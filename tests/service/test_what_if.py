"""Named rewards, other numbers for one question, sweeps and logit choice."""

import numpy as np
import pandas as pd
import pytest
from problems import optimal_values, policy_value, seeds, sparse_model
from scipy import sparse, special
from test_cli import answer, run

import markval


def near(values):
    return pytest.approx(values, abs=2e-6)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def redrawn(rng, P, count):
    drawn = rng.random((count, *P.shape)) * (P > 0)
    return drawn / drawn.sum(axis=-1, keepdims=True)


def test_named_rewards_in_every_form(client, rng):
    P, start = sparse_model(rng, 6, 2), np.eye(6)[1]
    given = {"pair": rng.random((6, 2)), "state": rng.random(6), "step": rng.random(P.shape)}
    means = given | {"state": np.c_[(given["state"],) * 2], "step": (P * given["step"]).sum(2).T}
    for names in ["pair", "state"], ["state", "step", "pair"], ["step", "pair"]:
        model = client.create_model(P, {name: given[name] for name in names}, start=start)
        assert model.info().rewards == names
        weights = dict(zip(names, [2, -3, 0.5], strict=False))
        found = model.solve(gamma=0.9, reward=weights, totals=True)
        assert found.values == near(
            optimal_values(P, sum(weights[n] * means[n] for n in names), 0.9)
        )
        chosen = np.eye(2)[found.policy]
        assert found.totals == near({n: policy_value(P, means[n], chosen, 0.9)[1] for n in names})
        assert found.to_pandas("totals")["total"].to_dict() == found.totals


def test_other_numbers_are_given_as_the_model_was(client, rng):
    P = sparse_model(rng, 4, 4)
    r, other_r = rng.random((2, 4, 4))
    r[2, 1] = other_r[2, 1] = -np.inf
    (other_P,) = redrawn(rng, P, 1)
    truth = optimal_values(other_P, np.maximum(other_r, -1e3), 0.9)
    a, s = np.divmod(rng.permutation(16), 4)
    forms = [
        (lambda P: P, lambda r: r, {"layout": "ass"}),
        (lambda P: P.swapaxes(0, 1), lambda r: r, {"layout": "sas"}),
        (lambda P: list(map(sparse.csr_array, P)), lambda r: r, {}),
        (lambda P: P[a, s], lambda r: r[s, a], {"states": s, "actions": a}),
        (lambda P: sparse.csr_matrix(P[a, s]), lambda r: r[s, a], {"states": s, "actions": a}),
    ]
    for chances, rewards, options in forms:
        model = client.create_model(chances(P), rewards(r), **options)
        before = model.solve(gamma=0.9).values
        found = model.solve(gamma=0.9, probabilities=chances(other_P), rewards=rewards(other_r))
        assert found.values == near(truth)
        assert model.solve(gamma=0.9).values.tolist() == before.tolist()
        with pytest.raises(markval.InputError, match="a transition that the model lacks"):
            model.solve(gamma=0.9, probabilities=chances(np.full(P.shape, 0.25)))
        with pytest.raises(markval.InputError, match=r"probabilities: state '0'.* sum to 0.5"):
            model.solve(gamma=0.9, probabilities=chances(P / 2))


def test_rewards_with_labels_go_by_them(client, rng):
    P, r = sparse_model(rng, 3, 2), rng.random((3, 2))
    model = client.create_model(P, 0 * r, state_labels="xyz", action_labels="ab")
    frame = pd.DataFrame(r, list("xyz"), list("ab"))
    table = frame.rename_axis(index="state", columns="action").stack().reset_index(name="reward")
    for given in frame.iloc[::-1, ::-1], table.iloc[::-1]:
        assert model.solve(gamma=0.5, rewards=given).values == near(optimal_values(P, r, 0.5))


@pytest.mark.parametrize("criterion", [{"gamma": 0.999}, {"average": True}])
def test_any_start_gives_the_answer_and_a_good_one_saves_work(client, rng, criterion):
    model = client.create_model(0.9 * sparse_model(rng, 400, 3) + 0.1 / 400, rng.random((400, 3)))
    cold = model.solve(**criterion)
    warm = model.solve(initial_values=cold.values, **criterion)
    wild = model.solve(initial_values=1e9 * rng.normal(size=400), **criterion)
    assert sum(it.work for it in warm.phases) < sum(it.work for it in cold.phases)
    for found in warm, wild:
        assert found.gain == near(cold.gain) if cold.gain else found.values == near(cold.values)


def test_a_sweep_is_its_questions_one_by_one(client, rng):
    P, start = sparse_model(rng, 7, 3), np.eye(7)[0]
    cost, health = rng.random((2, 7, 3))
    model = client.create_model(P, {"cost": cost, "health": health}, start=start)
    chances, costs, worth = redrawn(rng, P, 300), rng.random((300, 7, 3)), rng.random(300)
    drawn = {"probabilities": chances, "rewards": {"cost": costs}}
    best = model.sweep(gamma=0.9, reward={"health": worth, "cost": -1}, **drawn)
    usual = model.sweep("uniform", gamma=0.9, **drawn)
    for i in range(0, 300, 13):
        values = optimal_values(chances[i], worth[i] * health - costs[i], 0.9)
        assert abs(best["start_value"][i] - values[0]) <= best["error_bound"][i] + 1e-12
        q = worth[i] * health[0] - costs[i, 0] + 0.9 * chances[i, :, 0] @ values
        assert best["action"][i] == q.argmax()
        for name, r in ("cost", costs[i]), ("health", health):
            assert usual[name][i] == near(policy_value(chances[i], r, np.ones((7, 3)) / 3, 0.9)[0])
    table = best.to_pandas()
    assert table.converged.all()
    net = table["weight.health"] * table.health - table.cost
    assert net.tolist() == near(table.start_value.tolist())


def test_a_sweep_names_the_draw_at_fault(client, rng):
    P = sparse_model(rng, 4, 1)[0]
    model, chances = client.create_model(P, np.ones(4), start=np.eye(4)[0]), redrawn(rng, P, 9)
    chances[5, 2] *= 2
    with pytest.raises(markval.InputError, match="draw 5: probabilities: state '2'"):
        model.sweep(gamma=0.9, probabilities=chances)
    with pytest.raises(markval.InputError, match=r"9 draws, and 'rewards' has the shape .8"):
        model.sweep(gamma=0.9, probabilities=chances, rewards=np.ones((8, 4)))
    with pytest.raises(markval.InputError, match="needs an array"):
        model.sweep(gamma=0.9)


PROGRAM = """dtmc
const double p = 0.5;
const double fee = 1;
module m
  done : bool;
  [] !done -> p : (done'=true) + 1-p : true;
endmodule
rewards "paid" !done : fee; endrewards
rewards "steps" !done : 1; endrewards
"""


def test_tables_of_draws_stages_and_rewards(tmp_path):
    files = {
        "m.prism": PROGRAM,
        "draws.csv": "p,fee\n0.5,3\n0.1,2\n",
        "stages.csv": "stage,p,fee\n0,0.5,8\n1,0.25,4\n2,0.5,16\n",
        "rewards.csv": "state,paid\ndone=true,0\ndone=false,7\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def solve(options):
        return answer("solve", "m.prism", *options.split(), cwd=tmp_path)

    draws = solve("--target done --sweep draws.csv")["draws"]
    assert [row["start_value"] for row in draws] == near([6, 20])
    assert [row["steps"] for row in draws] == near([2, 10])
    assert solve("--horizon 3 --by-stage stages.csv")["start_value"] == near(8 + 2 + 6)
    assert solve("--target done --rewards rewards.csv")["start_value"] == near(14)
    assert solve("--target done --reward paid=2,steps=-5")["start_value"] == near(-6)
    command = "solve", "m.prism", "--horizon", 2, "--by-stage", "stages.csv"
    assert "each of the 2 stages" in run(*command, cwd=tmp_path, status=2).stderr


def soft_values(P, r, gamma, temperature, steps):
    values = np.zeros(len(r))
    for _ in range(steps):
        q = r + gamma * (P @ values).T
        values = temperature * special.logsumexp(q / temperature, axis=1)
    return values, special.softmax(q / temperature, axis=1)


@pytest.mark.parametrize("horizon", [None, 5])
def test_logit_choice_and_its_derivatives(client, horizon):
    for seed in seeds(25):
        rng = np.random.default_rng(seed)
        states, actions, sign = rng.integers(2, 60), rng.integers(1, 5), rng.choice([-1, 1])
        P, (x, y) = sparse_model(rng, states, actions), rng.normal(size=(2, states, actions))
        model = client.create_model(P, {"x": x, "y": y}, costs=sign < 0, layout="ass")
        temperature = 10 ** rng.uniform(-1, 1)
        asked = {"gamma": 0.9, "horizon": horizon, "temperature": temperature, "tolerance": 1e-10}
        found = model.solve(reward={"x": 1, "y": 2}, gradient=True, **asked)
        values, chances = soft_values(P, sign * (x + 2 * y), 0.9, temperature, horizon or 400)
        assert abs(sign * found.values - values).max() <= found.error_bound + 1e-12
        assert found.chances == pytest.approx(chances, abs=1e-8)
        up, down = (
            model.solve(reward={"x": 1, "y": 2 + h}, q=True, **asked) for h in (1e-4, -1e-4)
        )
        assert found.gradient["y"] == pytest.approx((up.q - down.q) / 2e-4, abs=1e-4), seed


@pytest.mark.parametrize("temperature", [1e-300, 1e-9, 1e-3])
def test_a_low_temperature_near_gamma_one_is_the_plain_optimum(client, rng, temperature):
    P, r = sparse_model(rng, 200, 3), 100 * rng.random((200, 3))
    found = client.create_model(P, r).solve(gamma=0.9999, temperature=temperature)
    gain = found.values - optimal_values(P, r, 0.9999)
    assert -found.error_bound <= gain.min()
    assert gain.max() <= found.error_bound + 1e4 * temperature * np.log(3)
    assert found.iterations < 2000
    assert found.chances.sum(axis=1) == near(np.ones(200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"average": True, "temperature": 1}, "temperature does not go with average"),
        ({"gamma": 1, "temperature": 1}, "temperature does not go with gamma = 1"),
        ({"horizon": 2, "at_most": {"a": 1}}, "at_most does not go with a horizon"),
        ({"gamma": 0.5, "at_most": {"a": 1}, "radius": 1}, "at_most does not go with uncertain"),
        ({"average": True, "radius": 0.1}, "radius does not go with average"),
        ({"average": True, "spread": True}, "spread does not go with average"),
        ({"gamma": 0.5, "optimistic": True}, "give a radius"),
        ({"gamma": 0.5, "confidence": 0.9}, "whole counts"),
        ({"gamma": 0.5, "radius": 3}, "from 0 to 2"),
        ({"gamma": 0.5, "temperature": 0}, "above 0"),
        ({"gamma": 0.5, "quantiles": [95]}, "between 0 and 1"),
        ({"gamma": 0.5, "at_most": {"b": 1}}, "'b'"),
        ({"gamma": 0.5, "at_most": 1}, "dict"),
        ({"gamma": 0.5, "rewards": [1, 2, 3]}, r"shape \[3\]; it must be \[2\]"),
        ({"gamma": 0.5, "rewards": [1, np.nan]}, "nan for state '1'"),
        ({"gamma": 0.5, "reward": {"a": [1, 2]}}, "only in a sweep"),
    ],
)
def test_what_is_not_built_is_refused_by_name(client, options, message):
    model = client.create_model(np.eye(2), {"a": [1.0, 0]}, start=[1, 0])
    with pytest.raises(markval.InputError, match=message):
        model.solve(**options)


def test_named_rewards_intervals_and_stages_survive_a_restart(server, tmp_path):
    table = {"state": [0, 0], "next_state": [0, 1], "reward": [1, 0], "more": [2, 8]}
    with markval.connect(server.start().address) as client:
        client.load_model(table | {"low": [0.2, 0.4], "high": [0.6, 0.9]}, name="sets")
        counted = client.load_model(table | {"count": [30, 40]}, start=0, name="counted")
        counted.solve(horizon=3, save_policy="plan")
        interval = counted.solve(gamma=1, confidence=0.9).interval
    server.stop()
    with markval.connect(server.start().address) as client:
        assert client.model("sets").solve(gamma=1, reward="more").values[0] == near(8.5)
        assert client.model("counted").solve(gamma=1, confidence=0.9).interval == interval
        assert client.policy("plan").stages == 3


CARE = pd.DataFrame(
    [
        ("well", "wait", "well", 0.6, 0, 1),
        ("well", "wait", "sick", 0.4, 0, 1),
        ("well", "drug", "well", 1.0, 50, 1),
        ("sick", "wait", "sick", 0.8, 10, 0.2),
        ("sick", "wait", "well", 0.2, 10, 0.2),
    ],
    columns=["state", "action", "next_state", "probability", "cost", "qalys"],
)


def test_only_the_cost_of_a_table_is_minimised(client):
    model = client.load_model(CARE, start="well")
    for reward, action in [
        ("cost", "wait"),
        ("qalys", "drug"),
        ({"qalys": 1000, "cost": -1}, "drug"),
        ({"qalys": -1000, "cost": 1}, "drug"),
        ({"qalys": 1, "cost": -1}, "wait"),
    ]:
        assert model.solve(gamma=0.9, reward=reward).to_pandas().action["well"] == action, reward


def test_labelled_changes_are_matched_by_label(client):
    model = client.load_model(CARE, start="well")
    other = CARE.assign(probability=[0.9, 0.1, 1, 0.5, 0.5], cost=[1, 1, 3, 20, 20])
    truth = client.load_model(other, start="well").solve(gamma=0.9).start_value
    rewards = other.groupby(["state", "action"]).cost.first()
    layers = {
        action: rows.pivot_table("probability", "state", "next_state")
        .reindex(index=["sick", "well"], columns=["sick", "well"])
        .fillna(0)
        for action, rows in other.groupby("action")
    }
    for given in other[::-1], layers:
        found = model.solve(gamma=0.9, probabilities=given, rewards=rewards)
        assert found.start_value == pytest.approx(truth)
    with pytest.raises(markval.InputError, match="add transitions="):
        model.solve(gamma=0.9, probabilities=other.probability)
    with pytest.raises(markval.InputError, match="gamma must be one value"):
        model.sweep(gamma=[0.5, 0.9], reward={"cost": [1, 2]})


def test_a_number_for_each_transition_goes_by_the_list_of_them(client, rng):
    P = sparse_model(rng, 5, 2) + 0.1 * np.eye(5)
    P /= P.sum(axis=-1, keepdims=True)
    r, drawn = rng.random((5, 2)), redrawn(rng, P, 3)
    truth = [optimal_values(other, r, 0.9)[0] for other in drawn]
    a, s, y = rng.permutation(np.argwhere(np.ones_like(P))).T  # With some that never happen.
    table = pd.DataFrame({"state": s, "action": a, "next_state": y, "probability": P[a, s, y]})
    from_table = client.load_model(table.assign(reward=r[s, a]), start=0)
    matrix = sparse.coo_array((P[a, s, y], (5 * a + s, y)))
    pairs = {"states": np.tile(range(5), 2), "actions": np.repeat(range(2), 5)}
    from_matrix = client.create_model(matrix, r.T.ravel(), start=np.eye(5)[0], **pairs)
    own = from_matrix.read()
    for model, listed, numbers in [
        (from_table, table, drawn[:, a, s, y]),
        (from_matrix, matrix, drawn[:, a, s, y]),
        (from_matrix, own, drawn[:, own["action"], own["state"], own["next_state"]]),
    ]:
        found = model.sweep(gamma=0.9, probabilities=numbers, transitions=listed)
        assert found["start_value"] == near(truth)
        one = model.solve(gamma=0.9, probabilities=numbers[0], transitions=listed)
        assert one.start_value == near(truth[0])
        with pytest.raises(markval.InputError, match="add transitions="):
            model.solve(gamma=0.9, probabilities=numbers[0])
    with pytest.raises(markval.InputError, match="transitions lists 50"):
        from_table.solve(gamma=0.9, probabilities=np.ones(7), transitions=table)
    with pytest.raises(markval.InputError, match="which pair each number is for"):
        from_table.solve(gamma=0.9, rewards=r.T.ravel())


def test_the_default_tolerance_shrinks_with_the_rewards(client, rng):
    P, r = sparse_model(rng, 300, 3), rng.normal(size=(300, 3))
    found = client.create_model(P, 1e-9 * r).solve(gamma=0.99)
    assert found.converged
    assert 1e9 * found.values == pytest.approx(optimal_values(P, r, 0.99), abs=1e-3)
