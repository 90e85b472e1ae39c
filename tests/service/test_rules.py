"""Models from Python's rules, against the same functions run on plain numbers."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_tables import Folder, cases

import markval

DEMAND = [0.1, 0.3, 0.4, 0.2]


def combinations(variables):
    values = itertools.product(*variables.values())
    return [SimpleNamespace(**dict(zip(variables, one, strict=True))) for one in values]


def arrays(step, states, actions=(), events=(), parameters=(), allowed=None, reward=None, **_):
    """The arguments of `create_model`, from calls of the rules on plain numbers."""
    p, events = SimpleNamespace(**dict(parameters)), dict(events)
    listed = combinations(states)
    place = {tuple(vars(s).values()): at for at, s in enumerate(listed)}
    rows = []
    for (at, s), (choice, a) in itertools.product(
        enumerate(listed), enumerate(combinations(dict(actions)))
    ):
        if allowed and not allowed(s, a, p):
            continue
        chances = {n: c(s, a, p) if callable(c) else c for n, c in events.items()}
        row, mean, ending = np.zeros(len(listed)), 0, 0
        for e in combinations({name: range(len(c)) for name, c in chances.items()}):
            if chance := np.prod([c[getattr(e, name)] for name, c in chances.items()]):
                changes, paid, ends = (*step(s, a, e, p), False)[:3]
                if isinstance(paid, dict):
                    paid = paid[reward or next(iter(paid))]
                mean += chance * paid
                if ends:
                    ending += chance
                else:
                    after = vars(s) | {name: np.asarray(x).item() for name, x in changes.items()}
                    row[place[tuple(after.values())]] += chance
        rows.append((row, mean, at, choice, ending))
    names = "P", "r", "states", "actions", "termination"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def optimum(model, gamma=0.9):
    """By value iteration on what `arrays` gives."""
    values = np.zeros(model["P"].shape[1])
    for _ in range(400):
        best = np.full(len(values), -np.inf)
        np.maximum.at(best, model["states"], model["r"] + gamma * model["P"] @ values)
        values = np.where(np.isinf(best), 0, best)
    return pytest.approx(values, abs=2e-6)


def sell(s, a, e, p):
    sold = np.minimum(s.stock + a.order, e.demand)
    profit = p.price * sold - 2 * a.order - 0.1 * s.stock
    return {"stock": s.stock + a.order - sold}, {"profit": profit, "lost": e.demand - sold}


SHOP = {
    "step": sell,
    "states": {"stock": range(6)},
    "actions": {"order": range(4)},
    "events": {"demand": DEMAND},
    "parameters": {"price": 5.0, "room": 5},
    "allowed": lambda s, a, p: s.stock + a.order <= p.room,
    "start": {"stock": 0},
}


def random_rules(seed):
    """Rules whose updates, rewards, chances and conditions are random expressions."""
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 9, random.integers(1, 4))
    states = {f"x{i}": range(low := random.integers(-3, 3), low + n) for i, n in enumerate(sizes)}
    actions = {f"a{i}": range(random.integers(1, 4)) for i in range(random.integers(0, 3))}
    names = {"s": list(states), "a": list(actions), "e": ["e0", "e1"], "p": ["k"]}
    table = random.integers(-4, 5, 7)
    operations = [
        lambda x, y, z: x + y,
        lambda x, y, z: x - y,
        lambda x, y, z: x * y,
        lambda x, y, z: np.minimum(x, y),
        lambda x, y, z: np.maximum(x, y),
        lambda x, y, z: np.where(x < y, y, z),
        lambda x, y, z: np.where((x == y) | ~np.greater_equal(y, z), x, 1),
        lambda x, y, z: abs(x) // 2,
        lambda x, y, z: np.take(table, x % 7),
    ]

    def expression(kinds, depth=2):
        if depth and random.random() < 0.8:
            operation = random.choice(operations)
            parts = [expression(kinds, depth - 1) for _ in range(3)]
            return lambda given: operation(*(part(given) for part in parts))
        kind = random.choice([kind for kind in kinds if names[kind]])
        name = random.choice(names[kind])
        return lambda given: getattr(given[kind], name)

    # Steps that add an event to a variable give rows that differ only by a shift.
    moves = {name: expression(random.choice(["e", "ae", "saep"])) for name in states}
    reward, ends = expression("saep"), expression("se")
    tilt, barred = expression("sap"), expression("sa")
    may_end, may_bar, may_tilt = random.random(3) < 0.4

    def step(s, a, e, p):
        given = {"s": s, "a": a, "e": e, "p": p}
        changes = {
            name: np.clip(getattr(s, name) + moves[name](given), values[0], values[-1])
            for name, values in states.items()
        }
        return changes, np.sqrt(abs(reward(given))) - 1, may_end & (ends(given) == 1)

    def chances(s, a, p):
        first = tilt({"s": s, "a": a, "p": p}) % 3 / 2 if may_tilt else 0.3
        return [first, 1 - first]

    def allowed(s, a, p):
        return (barred({"s": s, "a": a}) != 2) | (s.x0 == states["x0"][0])

    events = {"e0": random.dirichlet(np.ones(4)), "e1": chances}
    rules = {
        "step": step,
        "states": states,
        "actions": actions,
        "events": events,
        "parameters": {"k": 2},
    }
    return rules | {"allowed": allowed if may_bar else None}


@pytest.mark.parametrize("seed", range(40))
def test_rules_and_arrays_agree(client, seed):
    rules = random_rules(seed)
    given = arrays(**rules)
    defined, uploaded = client.define_model(**rules), client.create_model(**given)
    assert defined.info().pairs == len(given["r"])
    assert defined.info().transitions == np.count_nonzero(given["P"])
    assert defined.solve(gamma=0.9).values == optimum(given)
    for question in {"gamma": 0.999}, {"horizon": 7}, {"average": True}:
        for ask in markval.Model.solve, lambda model, **q: model.evaluate("uniform", **q):
            one, other = ask(defined, **question), ask(uploaded, **question)
            field = "gains" if "average" in question else "values"
            assert_allclose(getattr(one, field), getattr(other, field), rtol=1e-9, atol=2e-6)
    other = arrays(**rules | {"parameters": {"k": -1}})
    assert defined.solve(gamma=0.9, parameters={"k": -1}).values == optimum(other)


def test_rows_that_differ_by_a_shift_are_stored_once(client):
    rules = {
        "step": lambda s, a, e, p: ({"x": np.clip(s.x + a.push - e.back, 0, 299)}, np.cos(s.x / 9)),
        "states": {"x": range(300)},
        "actions": {"push": range(3, 9)},
        "events": {"back": np.full(12, 1 / 12)},
    }
    model, given = client.define_model(**rules), arrays(**rules)
    assert model.info().stored_rows < 25
    assert model.solve(gamma=0.9).values == optimum(given)
    uploaded = client.create_model(**given)
    for question in {"average": True}, {"target": 299, "reach": True, "horizon": 60}:
        one, other = model.solve(**question), uploaded.solve(**question)
        assert_allclose(one.values, other.values, atol=1e-4)


@pytest.mark.parametrize("back", [0, 1])
def test_shifted_rows_without_cycles_take_one_pass(client, back):
    def step(s, a, e, p):
        moved = np.where(s.x == 100, back * 150, np.maximum(s.x - a.push - e.slip, 0))
        return {"x": moved}, np.cos(s.x / 9) - a.push / 50

    rules = {
        "step": step,
        "states": {"x": range(300)},
        "actions": {"push": range(6)},
        "events": {"slip": np.full(12, 1 / 12)},
    }
    found = client.define_model(**rules).solve(gamma=0.9)
    assert found.values == optimum(arrays(**rules))
    assert ({it.name for it in found.phases} == {"backup", "components"}) == (back == 0)


def test_a_question_may_change_the_parameters_and_the_reward(client):
    model = client.define_model(**SHOP)
    for changes in {"price": 9}, {"room": 3}, {}:
        given = arrays(**SHOP | {"parameters": SHOP["parameters"] | changes})
        assert model.solve(gamma=0.9, parameters=changes).values == optimum(given)
    assert model.solve(gamma=0.9, reward="lost").values == optimum(arrays(**SHOP, reward="lost"))
    with pytest.raises(markval.InputError, match=r"'prise'.*price"):
        model.solve(gamma=0.9, parameters={"prise": 1})
    with pytest.raises(markval.InputError, match=r"'gain'.*profit"):
        model.solve(gamma=0.9, reward="gain")


def test_variables_may_be_labels_flags_and_any_numbers(client):
    def step(s, a, e, p):
        weather = np.where(e.change == 1, np.where(s.sky == "wet", "dry", "wet"), s.sky)
        pay = s.dose * np.take(p.worth, a.take * 1) - (s.sky == "wet") * s.open
        return {"sky": weather, "open": a.take, "dose": np.where(a.take, 2.5, 0.5)}, pay

    rules = {
        "step": step,
        "states": {"sky": ["dry", "wet"], "open": [False, True], "dose": [0.5, 2.5, 7]},
        "actions": {"take": [False, True]},
        "events": {"change": [0.7, 0.3]},
        "parameters": {"worth": [1.0, 0.4]},
    }
    answer = client.define_model(**rules).solve(gamma=0.9)
    assert answer.values == optimum(arrays(**rules))
    frame = answer.to_pandas().reset_index()
    assert frame.loc[11, ["sky", "open", "dose"]].tolist() == ["wet", True, 7]
    assert frame["take"].dtype == bool


def test_only_reachable_states_are_kept(client):
    model = client.define_model(
        lambda s, a, e, p: ({"x": (s.x + 250 * (1 + e.far)) % 1000}, s.x),
        states={"x": range(1000), "unused": range(10**9)},
        events={"far": [0.5, 0.5]},
        start={"x": 10, "unused": 5},
        reachable=True,
    )
    assert sorted(model.labels()[0]) == sorted(f"x={x}, unused=5" for x in range(10, 1000, 250))
    assert model.solve(average=True).gain == pytest.approx(385)


def test_targets_and_policies_may_be_conditions_and_functions(client):
    model, given = client.define_model(**SHOP), arrays(**SHOP)
    expected = client.create_model(**given).solve(target=[3, 4, 5], reach=True, horizon=2).values
    for target in "stock>=3", lambda s: s.stock >= 3, ["stock=3", "stock=4", "stock=5"]:
        assert_allclose(model.solve(target=target, reach=True, horizon=2).values, expected)
    listed = model.evaluate([3, 2, 1, 0, 0, 0], gamma=0.9).values
    assert_allclose(model.evaluate(lambda s: np.maximum(3 - s.stock, 0), gamma=0.9).values, listed)
    with pytest.raises(markval.InputError, match="stock=3"):
        model.evaluate(lambda s: 3, gamma=0.9)


def test_a_frame_of_variables_is_a_policy(client):
    model = client.define_model(**SHOP)
    best = model.solve(gamma=0.9)
    assert_allclose(model.evaluate(best.to_pandas(), gamma=0.9).values, best.values, atol=2e-6)


def test_variables_are_the_points_for_features(client):
    model = client.define_model(**SHOP)
    exact = model.solve(gamma=0.9).values
    assert_allclose(model.solve(gamma=0.9, features="grid:6").values, exact, atol=1e-5)


def shop(**changes):
    return SHOP | changes


def stepping(step):
    return {"step": step, "states": {"x": range(3)}, "events": {"coin": [0.5, 0.5]}}


@cases(
    "case",
    {
        "a branch": (stepping(lambda s, a, e, p: ({"x": 0 if s.x else 1}, 0)), "np.where"),
        "Python's min": (stepping(lambda s, a, e, p: ({"x": min(s.x, 1)}, 0)), "np.minimum"),
        "an index": (stepping(lambda s, a, e, p: ({}, [1, 2, 3][s.x])), "np.take"),
        "an unknown name": (stepping(lambda s, a, e, p: ({}, s.y)), "no state variable 'y'.*'x'"),
        "an unknown update": (stepping(lambda s, a, e, p: ({"y": 0}, 0)), "no state variable 'y'"),
        "no reward": (stepping(lambda s, a, e, p: {"x": 0}), "must return"),
        "too few arguments": (stepping(lambda s, a: ({}, 0)), r"\(s, a, e, p\)"),
        "a fraction": (stepping(lambda s, a, e, p: ({"x": s.x / 2}, 0)), "0.5.*x=1|x=1.*0.5"),
        "an undefined reward": (stepping(lambda s, a, e, p: ({}, np.log(s.x))), "x=0"),
        "a short table": (stepping(lambda s, a, e, p: ({}, np.take([1, 2], s.x))), "x=2"),
        "out of range": (shop(allowed=None), "(?=.*stock=3)(?=.*order=3)(?=.*demand=0)"),
        "chances that fall short": (shop(events={"demand": [0.5, 0.4]}), "demand.*0.9"),
        "a negative chance": (shop(events={"demand": [1.5, -0.5]}), "demand"),
        "a start out of range": (shop(start={"stock": 9}), "stock"),
        "an empty variable": (shop(states={"stock": []}, start=None), "stock"),
        "a flow in steps": (shop(flow=lambda s, a, p: 1), "rates|continuous"),
        "nowhere to start": (shop(start=None, reachable=True), "start"),
    },
)
def test_a_mistake_is_told_in_the_users_terms(client, case):
    rules, message = case
    with pytest.raises(markval.InputError, match=message):
        client.define_model(**rules)


def test_a_long_build_reports_progress_and_can_be_cancelled(client):
    def cancel(progress):
        assert 0 <= progress.states_done <= progress.states_found
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.define_model(
            lambda s, a, e, p: ({}, np.sin(s.x * a.u + e.d)),
            states={"x": range(10**5)},
            actions={"u": range(20)},
            events={"d": np.full(10**5, 1e-5)},
            progress=cancel,
            name="slow",
        )
    assert client.models() == []


def test_simulated_steps_follow_the_rules(client):
    for build in True, False:
        model = client.define_model(**SHOP, build=build)
        log = model.simulate(lambda s: np.maximum(3 - s.stock, 0), episodes=40, max_steps=500)
        log = log.to_pandas()
        stock, order, sold = log["state.stock"], log["action.order"], 3 - log["next_state.stock"]
        assert (order == 3 - stock).all()
        assert_allclose(np.bincount(sold) / len(log), DEMAND, atol=0.015)
        assert_allclose(log.reward, 5 * sold - 2 * order - 0.1 * stock)


def test_a_session_learns_from_rules(client):
    model = client.define_model(**SHOP)
    session = client.create_session(model=model, gamma=0.9, epsilon=0.5)
    assert session.train(model, 200_000, seed=1, progress=False).steps == 200_000
    assert_allclose(session.values([0, 1, 2]), model.solve(gamma=0.9).values[:3], rtol=0.02)


def test_a_model_too_large_to_build_is_evaluated_with_features(client):
    """Each of 12 levels falls by one or is refilled, so the value is linear in them."""
    names = [f"x{i}" for i in range(12)]

    def step(s, a, e, p):
        return {n: np.where(e[n] == 1, 99, np.maximum(s[n] - 1, 0)) for n in names}, sum(s)

    rules = {"states": dict.fromkeys(names, range(100)), "events": dict.fromkeys(names, (0.7, 0.3))}
    with pytest.raises(markval.MarkvalError, match="states"):
        client.define_model(step, **rules)
    model = client.define_model(step, **rules, start=dict.fromkeys(names, 99), build=False)
    session = client.create_session(model=model, method="lstd", gamma=0.5, features="polynomial:1")
    session.train(model, 100_000, seed=1, progress=False)
    # v(x) = a x + b for one level, with a = 1 + 0.35 a and b = 0.5 (0.3 * 99 a - 0.7 a + b).
    a = 1 / 0.65
    assert session.values(np.full(12, 99)) == pytest.approx(12 * (99 * a + 29 * a), rel=1e-3)
    with pytest.raises(markval.MarkvalError, match="not built"):
        model.solve(gamma=0.5)


def test_the_command_line_uses_hosted_rules(client, tmp_path, address, workspace):
    folder = Folder(tmp_path, address, workspace)
    client.define_model(**SHOP, name="shop")
    dearer = arrays(**SHOP | {"parameters": {"price": 9, "room": 5}})
    values = folder.values("solve shop --gamma 0.9 --parameters price=9 --output best.csv")
    assert list(values) == [f"stock={n}" for n in range(6)]
    assert list(values.values()) == optimum(dearer)
    learned = folder.answer(
        "learn shop --steps 300000 --policy best.csv --gamma 0.9 --const price=9"
    )
    assert learned["values"]["stock=0"] == pytest.approx(values["stock=0"], rel=0.02)
    folder.run("solve shop --gamma 0.9 --report page.html")
    assert "stock" in (tmp_path / "page.html").read_text()


def test_a_condition_on_a_grid_allows_for_rounding(client):
    model = client.define_model(
        lambda s, a, e, p: ({"k": np.minimum(s.k + 0.1, 1)}, 1),
        states={"k": np.linspace(0, 1, 11), "sky": ["dry", "wet"]},
        start={"k": 0, "sky": "dry"},
    )
    for target, steps in ("k=0.3", 3), ("k>0.3", 4), ("0.7<=k", 7), ("k=0.3, sky=dry", 3):
        assert model.solve(target=target).start_value == pytest.approx(steps)
    with pytest.raises(markval.InputError, match=r"'wett'.*'dry', 'wet'"):
        model.solve(target='sky="wett"')


def test_an_ending_out_of_range_is_never_taken_for_a_miss(client):
    def sales(days):
        return client.define_model(
            lambda s, a, e, p: ({"sold": s.sold | e.sale, "days": s.days - 1}, 0, s.days <= 1),
            states={"sold": range(2), "days": days},
            events={"sale": [0.5, 0.5]},
            start={"sold": 0, "days": 2},
            reachable=True,
        )

    assert sales(range(3)).solve(target="sold=1", reach=True).start_value == pytest.approx(0.75)
    for question in {"target": "sold=1", "reach": True}, {"property": "P=? [ F sold=1 ]"}:
        with pytest.raises(markval.MarkvalError, match="out of its range"):
            sales(range(1, 3)).solve(**question)


def test_a_list_of_parameters_keeps_its_length(client):
    model = client.define_model(
        lambda s, a, e, p: ({}, np.take(p.k, s.x)),
        states={"x": range(3)},
        parameters={"k": [1, 2, 3]},
    )
    assert model.solve(horizon=1, parameters={"k": [4, 5, 6]}).values.tolist() == [4, 5, 6]
    for wrong in 9, [9, 9], [9] * 4:
        with pytest.raises(markval.InputError, match="list of 3"):
            model.solve(horizon=1, parameters={"k": wrong})


def test_costs_stay_costs_through_simulation(client, tmp_path, address, workspace):
    folder = Folder(tmp_path, address, workspace)
    rules = {"states": {"x": range(1)}, "actions": {"price": [1, 10]}, "costs": True}
    model = client.define_model(lambda s, a, e, p: ({}, a.price), **rules, name="m")
    folder.run("simulate m --policy uniform --episodes 2 --output log.csv")
    for source in "log.csv", "m --steps 2000":
        assert folder.answer(f"learn {source} --gamma 0.9")["policy"] == {"x=0": "price=1"}
    with pytest.raises(markval.InputError, match="costs"):
        client.create_session(states=1, actions=2, gamma=0.9).train(model, 10)
    assert folder.answer("models get m")["action_variables"] == "price"
