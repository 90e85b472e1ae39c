"""A log gives the same answer in any order, and under the headers that RL libraries write."""

import numpy as np
import pandas as pd
import pytest
from test_files import GAMMA, iterate, text
from test_tables import Folder, cases, near

LEARN = f"learn log.csv --caution 0 --gamma {GAMMA}"
PIPE = LEARN.replace("log.csv", "-")


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace)


def episodes(seed, count=12):
    """A sorted log of random episodes, each of which either terminates or meets a time limit."""
    rng = np.random.default_rng(seed)
    rows = []
    for episode in range(count):
        length, terminates = rng.integers(2, 15), rng.random() < 0.5
        states = rng.integers(4, size=length + 1)
        for step in range(length):
            last = step == length - 1
            move = states[step], rng.integers(2), rng.integers(-8, 9) / 4, states[step + 1]
            rows.append((episode, step, *move, last and terminates, last and not terminates))
    names = "episode step state action reward next_state terminated truncated"
    return pd.DataFrame(rows, columns=names.split())


def counted(log, has_next_states=True):
    """The values of the counted model. With no next states, a truncated row leads nowhere."""
    return iterate(log if has_next_states else log[~log.truncated])


def dates(form, start, **step):
    return lambda n: (pd.Timestamp(start) + n * pd.DateOffset(**step)).strftime(form)


def in_zones(n):
    time = pd.Timestamp("2031-03-01 20:00Z") + pd.Timedelta(minutes=40 * n)
    return time.tz_convert(["+09:00", "-05:00", "UTC"][n % 3]).isoformat()


# Each gives its columns' cells for a step's number. As text, most would sort in another order.
CLOCKS = {
    "steps": {"step": int},
    "steps from below zero": {"t": lambda n: n - 5},
    "seconds": {"time": lambda n: 2.5 * n},
    "Unix milliseconds": {"timestamp": lambda n: 1_900_000_000_000 + n},
    "named weeks": {"week": "Week {}".format},
    "ISO dates": {"date": dates("%Y-%m-%d", "2030-12-25", days=1)},
    "day first": {"Date": dates("%d/%m/%Y", "2030-12-25", days=3)},
    "month first": {"Date": dates("%m/%d/%y", "2030-12-25", days=3)},
    "named months": {"month": dates("%b %Y", "2030-10-01", months=1)},
    "quarters": {"quarter": lambda n: f"Q{n % 4 + 1} {2030 + n // 4}"},
    "zones": {"timestamp": in_zones},
    "year and month": {"year": lambda n: 2030 + (n + 9) // 12, "month": lambda n: (n + 9) % 12 + 1},
    "date and time": {
        "date": dates("%Y-%m-%d", "2030-12-31 09:00", hours=3),
        "time": dates("%I:%M %p", "2030-12-31 09:00", hours=3),
    },
}


@pytest.mark.parametrize("has_next_states", [True, False])
@pytest.mark.parametrize("clock", CLOCKS)
def test_any_order_of_rows_gives_the_sorted_answer(folder, clock, has_next_states):
    seed = list(CLOCKS).index(clock)
    log = episodes(seed)
    table = log.drop(columns=["step"] if has_next_states else ["step", "next_state"])
    table = table.assign(**{name: log.step.map(cell) for name, cell in CLOCKS[clock].items()})
    by_time = table.loc[log.sort_values("step", kind="stable").index]
    shuffled = table.sample(frac=1, random_state=seed)
    expected = counted(log, has_next_states)
    folder.save({"log.csv": text(table[::-1] if seed % 3 == 0 else by_time)})
    assert folder.values(LEARN) == expected
    command = [LEARN, PIPE, PIPE + " --sort"][(seed + has_next_states) % 3]
    assert (
        folder.save({"log.csv": text(shuffled)}).values(command, input=text(shuffled)) == expected
    )


@pytest.mark.parametrize("dropped", [[], ["next_state"]], ids=["next states", "no next states"])
def test_returns_follow_each_episode_in_a_shuffled_log(folder, dropped):
    log = episodes(20, count=30).groupby("episode").filter(lambda rows: rows.terminated.any())
    returns = {}
    for _, rows in log.groupby("episode"):
        later, first = 0, {}
        for row in rows[::-1].itertuples():
            first[str(row.state)] = later = row.reward + GAMMA * later
        for state, value in first.items():
            returns.setdefault(state, []).append(value)
    folder.save({"log.csv": text(log.drop(columns=dropped).sample(frac=1, random_state=0))})
    values = folder.values(LEARN.replace("--caution 0", "--method monte-carlo"))
    assert values == near({state: np.mean(seen) for state, seen in returns.items()})


def test_a_row_out_of_order_late_in_a_long_log_is_never_misplaced(folder):
    count = 200_000  # The 600,000 rows are more than are held before the log is streamed.
    rows = [f"{i},0,a,1\n{i},1,b,2\n{i},2,c,0\n" for i in range(count)]
    log = "episode,step,state,reward\n" + "".join(rows) + "0,-1,z,4\n"
    folder.save({"log.csv": log})
    assert "--sort" in folder.refusal(PIPE, input=log)
    for result in (folder.answer(LEARN), folder.answer(PIPE + " --sort", input=log)):
        assert result["transitions"] == 2 * count + 1
        assert result["values"] == near({"a": 2, "b": 2, "c": 0, "z": 5})


def test_a_panel_may_have_more_open_episodes_than_there_are_lanes(folder):
    count = 70_000  # The limit `lanes` is 65,536.
    states = np.random.default_rng(0).integers(3, size=(3, count))
    rows = (f"{i},{month},{s},{s}\n" for month in range(3) for i, s in enumerate(states[month]))
    result = folder.save({"log.csv": "episode,month,state,reward\n" + "".join(rows)}).answer(LEARN)
    counts = np.zeros((3, 3))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    chances = counts / counts.sum(axis=1, keepdims=True)
    values = np.linalg.solve(np.eye(3) - GAMMA * chances, np.arange(3))
    assert result["transitions"] == 2 * count
    assert result["values"] == near(dict(zip("012", values, strict=True)))


@cases(
    "name",
    {
        "beyond a double's digits": lambda i: str(2**62 + i),
        "equal in 32 bits": lambda i: str(i << 32),
        "beyond 64 bits": lambda i: f"{i + 1}{'0' * 30}",
        "a long prefix": lambda i: "site/" * 100 + str(i),
        "leading zeros": lambda i: "0" * i + "1",
        "case": lambda i: f"{i:04b}".replace("0", "x").replace("1", "X"),
    },
)
def test_episode_ids_are_compared_exactly(folder, name):
    log = episodes(21)
    table = log.sort_values("step", kind="stable").drop(columns=["step", "next_state"])
    table["episode"] = [name(int(i)) for i in table.episode]
    values = folder.save({"log.csv": text(table)}).values(LEARN)
    assert values == counted(log, has_next_states=False)


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("step", ["1", "0", "1"], "their order is unknown"),
        ("date", ["03/02/2031", "01/04/2031", "02/03/2031"], "the month or the year first"),
        ("date", ["25/02/2031", "02/26/2031", "27/02/2031"], "the day first and some the month"),
        ("date", ["2031-02-02", "", "2031-02-01"], "line 3: date is empty"),
    ],
)
def test_an_order_in_doubt_is_refused(folder, column, cells, message):
    log = pd.DataFrame({"episode": 1, column: cells, "state": list("xyz"), "reward": 1})
    assert message in folder.save({"log.csv": text(log)}).refusal(LEARN)


@pytest.mark.parametrize(
    ("flags", "cells", "terminates"),
    [
        ("done", "1", True),
        ("done,truncated", "1,0", True),
        ("done,truncated", "1,1", False),
        ("done,timeout", "True,True", False),
        ("done,TimeLimit.truncated", "True,True", False),
        ("terminated,truncated", "1,1", True),
        ("done,terminated", "1,0", False),
        ("done,terminated,truncated", "1,1,1", True),
    ],
)
def test_done_at_a_time_limit_is_a_truncation_but_terminated_wins(folder, flags, cells, terminates):
    folder.save({"log.csv": f"state,action,reward,next_state,{flags}\nup,go,1,up,{cells}\n"})
    assert folder.values(LEARN) == near({"up": 1 if terminates else 1 / (1 - GAMMA)})


LOG = episodes(22)
DONE = LOG.terminated | LOG.truncated
PLURALS = {"observations": LOG.state, "actions": LOG.action, "rewards": LOG.reward}
# The columns that each library saves, and whether they have the next states.
LIBRARIES = {
    "Stable-Baselines3": (
        PLURALS
        | {
            "next_observations": LOG.next_state,
            "dones": DONE * 1.0,
            "timeouts": LOG.truncated * 1.0,
        },
        True,
    ),
    "D4RL": (
        PLURALS | {"terminals": LOG.terminated, "timeouts": LOG.truncated, "infos/qpos": LOG.step},
        False,
    ),
    "Minari": (
        PLURALS | {"id": LOG.episode, "terminations": LOG.terminated, "truncations": LOG.truncated},
        False,
    ),
    "RLlib": (
        {"eps_id": LOG.episode + 10**17, "agent_index": 0, "t": LOG.step, "obs": LOG.state}
        | {"actions": LOG.action, "action_prob": 0.5, "rewards": LOG.reward, "prev_rewards": 0}
        | {"new_obs": LOG.next_state, "terminateds": LOG.terminated, "truncateds": LOG.truncated},
        True,
    ),
    "d3rlpy": (PLURALS | {"terminals": LOG.terminated * 1.0, "episode_terminals": DONE}, False),
}


@cases("library", LIBRARIES)
def test_the_headers_of_libraries_are_known(folder, library):
    columns, has_next_states = library
    values = folder.save({"log.csv": text(pd.DataFrame(columns))}).values(LEARN)
    assert values == counted(LOG, has_next_states)


def test_a_log_from_savetxt_has_integer_labels(folder):
    table = LOG.sample(frac=1, random_state=0).astype(float)
    np.savetxt(folder.path / "log.csv", table, header=" ".join(table))
    assert folder.values(LEARN) == counted(LOG)


def test_a_last_row_with_only_a_state_completes_its_episode(folder):
    ends = LOG[DONE]
    last = pd.DataFrame({"episode": ends.episode, "step": ends.step + 1, "state": ends.next_state})
    table = pd.concat([LOG.drop(columns="next_state"), last]).sample(frac=1, random_state=0)
    assert folder.save({"log.csv": text(table)}).values(LEARN) == counted(LOG)


@pytest.mark.parametrize("dropped", [[], ["next_state"]], ids=["next states", "no next states"])
def test_a_log_with_no_actions_is_of_a_chain(folder, dropped):
    folder.save({"log.csv": text(LOG.drop(columns=["action", *dropped]))})
    assert folder.values(LEARN) == counted(LOG.assign(action=0), has_next_states=not dropped)


@pytest.mark.parametrize(
    ("column", "header", "dropped"),
    [
        ("action", "treatment", []),
        ("next_state", "successor", []),
        ("truncated", "hit_time_limit", []),
        ("episode", "patient_id", ["next_state"]),
    ],
)
def test_an_unknown_column_that_could_be_the_missing_one_is_asked_about(
    folder, column, header, dropped
):
    folder.save({"log.csv": text(LOG.drop(columns=dropped).rename(columns={column: header}))})
    refusal = folder.refusal(LEARN)
    assert f"'{header}'" in refusal
    assert f"--column {column}=NAME" in refusal
    values = folder.values(f"{LEARN} --column {column}={header}")
    assert values == counted(LOG, has_next_states=not dropped)


def subscriptions(count, staggered, seed=0):
    """Each month pays 1, and a fifth leave. The records stop after month 3."""
    rng = np.random.default_rng(seed)
    joined = rng.integers(4 if staggered else 1, size=count)
    life = rng.geometric(0.2, count)
    customer = np.repeat(np.arange(count), np.minimum(life, 4 - joined))
    log = pd.DataFrame({"episode": customer, "state": "member", "reward": 1})
    tenure = log.groupby("episode").cumcount()
    return log.assign(
        date=[f"2025-0{month + 1}-15" for month in joined[customer] + tenure],
        terminated=tenure == life[customer] - 1,
    )


@pytest.mark.parametrize("staggered", [False, True])
@pytest.mark.parametrize("order", ["episode", "date", "shuffled"])
def test_the_last_period_does_not_overstate_the_chance_of_ending(client, staggered, order):
    log = subscriptions(3000, staggered)
    seen_whole = log[log.date < "2025-04"]
    rows = log.sample(frac=1, random_state=0) if order == "shuffled" else log
    session = client.create_session(gamma=0.9, caution=0)
    notes = session.import_log(rows if order == "shuffled" else log.sort_values([order, "date"]))
    assert f"{log.terminated.sum() - seen_whole.terminated.sum()} terminate" in " ".join(notes)
    assert session.values() == pytest.approx(1 / (1 - 0.9 * (1 - seen_whole.terminated.mean())))


def test_the_last_period_is_found_in_a_log_too_long_to_hold(client):
    log = subscriptions(200_000, staggered=False).drop(columns="date")
    seen_whole = log[log.groupby("episode").cumcount() < 3]
    session = client.create_session(gamma=0.9, caution=0)
    session.import_log(log)
    assert session.values() == pytest.approx(1 / (1 - 0.9 * (1 - seen_whole.terminated.mean())))


def test_a_horizon_at_which_all_terminate_is_kept(client):
    steps = np.tile(np.arange(3), 50)
    log = {"episode": np.arange(150) // 3, "state": steps, "reward": 1, "terminated": steps == 2}
    session = client.create_session(gamma=1, caution=0)
    session.import_log(pd.DataFrame(log))
    assert session.values() == pytest.approx([3, 2, 1])
