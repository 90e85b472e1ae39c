"""Models in continuous time, against linear algebra on their generators."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.linalg import expm, null_space
from test_tables import Folder, cases, near

import markval

GAMMA = 0.8
DECAY = -np.log(GAMMA)


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace)


def generators(seed, states=5, actions=2):
    """Irreducible generators [A, S, S] whose rates span two orders, and flows [S, A]."""
    random = np.random.default_rng(seed)
    rates = 10 ** random.uniform(-1, 1, (actions, states, states))
    rates *= (random.random(rates.shape) < 0.5) | np.roll(np.eye(states, dtype=bool), 1, 1)
    rates *= 1 - np.eye(states)
    return rates - rates.sum(2)[..., None] * np.eye(states), random.normal(size=(states, actions))


def chains(Q, flow):
    """The generator and flow of every stationary policy."""
    rows = np.arange(len(flow))
    for policy in itertools.product(range(len(Q)), repeat=len(flow)):
        yield Q[policy, rows], flow[rows, policy]


def within_bound(answer, expected, slack=1e-11):
    assert answer.converged
    assert_allclose(answer.values, expected, rtol=0, atol=answer.error_bound + slack)


@pytest.mark.parametrize("seed", range(4))
def test_a_discount_is_for_a_unit_of_time(client, seed):
    Q, flow = generators(seed)
    model = client.create_model(Q, flow, rates=True)
    values = [np.linalg.solve(DECAY * np.eye(5) - q, f) for q, f in chains(Q, flow)]
    within_bound(model.solve(gamma=GAMMA), np.max(values, 0))
    within_bound(model.solve(gamma=GAMMA, minimize=True), np.min(values, 0))
    within_bound(model.evaluate([0] * 5, gamma=GAMMA), values[0])


@pytest.mark.parametrize("seed", range(4))
def test_the_gain_is_for_a_unit_of_time(client, seed):
    Q, flow = generators(seed)
    model = client.create_model(Q, flow, rates=True)
    shares = [(null_space(q.T)[:, 0], f) for q, f in chains(Q, flow)]
    gains = [share @ f / share.sum() for share, f in shares]
    best = model.solve(average=True)
    assert best.gain == near(max(gains))
    # The bias is in the user's units: gain = max over actions of flow + Q bias.
    assert_allclose((flow + (Q @ best.values).T).max(1), best.gain, atol=1e-4)
    first = model.evaluate([0] * 5, average=True, occupancy=True)
    assert first.gain == near(gains[0])
    assert_allclose(first.occupancy, shares[0][0] / shares[0][0].sum(), atol=2e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_total_until_a_target(client, seed):
    Q, flow = generators(seed)
    model = client.create_model(Q, flow, rates=True)
    totals = [[*np.linalg.solve(-q[:4, :4], f[:4]), 0] for q, f in chains(Q, flow)]
    within_bound(model.solve(target=4), np.max(totals, 0))


@pytest.mark.parametrize("gamma", [1, GAMMA])
@pytest.mark.parametrize("time", [0.01, 1.5, 40])
def test_a_horizon_is_a_length_of_time(client, time, gamma):
    Q, flow = generators(7)
    model, final = client.create_model(Q, flow, rates=True), np.arange(5.0)
    asked = {"horizon": time, "gamma": gamma, "terminal_values": final}
    both = np.block([[Q[0] + np.log(gamma) * np.eye(5), flow[:, :1]], [np.zeros(6)]])
    within_bound(model.evaluate([0] * 5, **asked), (expm(both * time) @ [*final, 1])[:5])

    def slope(_, values):
        return (flow + (Q @ values).T).max(1) + np.log(gamma) * values

    best = solve_ivp(slope, (0, time), final, "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    within_bound(model.solve(**asked), best, slack=1e-8)


def test_the_chance_of_a_target_within_a_time(client):
    Q, flow = generators(3, actions=1)
    stopped = Q[0] * (np.arange(5) != 4)[:, None]
    answer = client.create_model(Q, flow, rates=True).solve(target=4, reach=True, horizon=0.7)
    within_bound(answer, expm(0.7 * stopped)[:, 4])


def test_a_reward_for_each_jump(client):
    Q, _ = generators(5, actions=1)
    rates, paid = Q[0] - np.diag(Q[0].diagonal()), np.arange(25.0).reshape(5, 5)
    answer = client.create_model(rates, paid, rates=True).solve(gamma=GAMMA)
    within_bound(answer, np.linalg.solve(DECAY * np.eye(5) - Q[0], (rates * paid).sum(1)))


def test_an_action_is_valued_until_the_next_jump(client):
    Q, flow = generators(2)
    answer = client.create_model(Q, flow, rates=True).solve(gamma=GAMMA, q=True)
    leaving = -np.diagonal(Q, axis1=1, axis2=2).T
    moved = (Q @ answer.values).T + leaving * answer.values[:, None]
    assert_allclose(answer.q, (flow + moved) / (DECAY + leaving), atol=1e-5)


def test_discounted_occupancy_is_in_time(client):
    Q, flow = generators(2, actions=1)
    model = client.create_model(Q, flow, rates=True, start=np.eye(5)[0])
    time = np.linalg.inv(DECAY * np.eye(5) - Q[0])[0]
    shares = model.solve(gamma=GAMMA, occupancy=True).occupancy
    assert_allclose(shares / shares.sum(), time / time.sum(), atol=2e-6)


def test_rates_come_back_as_they_were_given(client):
    Q, flow = generators(1)
    model = client.create_model(Q, flow, rates=True)
    table = model.read().to_pandas()
    for row in table.itertuples():
        assert row.rate == Q[int(row.action), int(row.state), int(row.next_state)]
    assert len(table) == (Q > 0).sum()
    again = client.load_model(table).solve(gamma=GAMMA)
    assert_allclose(again.values, model.solve(gamma=GAMMA).values, atol=2e-6)


def test_simulated_jumps_have_their_holding_times(client):
    model = client.create_model(np.array([[-0.5, 0.5], [4, -4]]), [3, 0], rates=True)
    log = model.simulate([0, 0], episodes=20, max_steps=1000).to_pandas()
    assert (log.state != log.next_state).all()
    assert_allclose(log.groupby("state").holding_time.mean(), [2, 0.25], rtol=0.04)
    assert_allclose(log.reward, np.where(log.state.astype(int) == 0, 3 * log.holding_time, 0))


# A machine fails at rate 0.2 and is mended at rate 3, so it is up for 15/16 of the time.
@cases(
    "case",
    {
        "a column of rates": ("m.csv", "from,to,rate,flow\nup,down,0.2,1\ndown,up,3,0\n", ""),
        "a column that is named": (
            "m.csv",
            "from,to,Per hour,flow\nup,down,0.2,1\ndown,up,3,0\n",
            "--column 'rate=Per hour'",
        ),
        "Storm": ("m.tra", "ctmc\n0 1 0.2\n1 0 3\n", ""),
        "PRISM": ("m.tra", "# Transitions (CTMC)\n2 2\n0 1 0.2\n1 0 3\n", ""),
        "undeclared": ("m.tra", "2 2\n0 1 0.2\n1 0 3\n", "--rates"),
    },
)
def test_files_of_rates(folder, case):
    name, content, options = case
    folder.save({name: content, "m.srew": "0 1\n" if "ctmc" in content else "2 1\n0 1\n"})
    assert folder.answer(f"solve {name} --average {options}")["gain"] == near(15 / 16)


def test_a_generator_matrix_is_known_by_its_rows(folder):
    folder.save({"m.csv": ",up,down\nup,-0.2,0.2\ndown,3,-3\n"})
    chance = folder.values("solve m.csv --target down --reach --horizon 2.5")["up"]
    assert chance == near(1 - np.exp(-0.5))


@pytest.mark.parametrize("normalize", ["", "--normalize"])
@cases(
    "case",
    {
        "a column that is named": (
            "m.csv",
            "from,to,Rate (1/h)\nup,down,0.2\ndown,up,3\n",
            "--column 'probability=Rate (1/h)'",
        ),
        "undeclared": ("m.tra", "2 2\n0 1 0.2\n1 0 3\n", ""),
    },
)
def test_rates_never_become_probabilities(folder, case, normalize):
    name, content, options = case
    refusal = folder.save({name: content}).refusal(f"solve {name} --average {options} {normalize}")
    assert "continuous time" in refusal


@pytest.mark.parametrize(
    ("rates", "cause"),
    [
        ([[0, -1], [1, 0]], "negative|-1"),
        ([[0, np.inf], [1, 0]], "inf"),
        ([[-5, 1], [1, -1]], "sum"),
    ],
)
def test_wrong_rates_are_refused(client, rates, cause):
    with pytest.raises(markval.InputError, match=cause):
        client.create_model(np.array(rates, float), [1, 0], rates=True)


def test_a_part_of_a_step_is_refused(client):
    with pytest.raises(markval.InputError, match="whole"):
        client.create_model(np.eye(2), [1, 0]).solve(horizon=1.5)
