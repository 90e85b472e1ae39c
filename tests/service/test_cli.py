import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

HEADER = "state,action,next_state,probability,reward\n"


def run(*arguments, status=0, **options):
    done = subprocess.run(
        ["markval", *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    return done


def answer(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


@pytest.fixture
def remote(address, workspace):
    return "--server", address, "--workspace", workspace


def test_riverswim_alone_and_on_a_server(public_data, remote):
    values = [
        "1530.963998",
        "2097.987701",
        "3064.028084",
        "4520.866762",
        "6680.874751",
        "9875.275470",
    ]
    for where in ((), remote):
        table = run("solve", public_data / "mdp/riverswim.csv", "--gamma", 0.9, *where).stdout
        rows = [line.split() for line in table.splitlines()[1:7]]
        assert rows == [[str(state), "1", value] for state, value in enumerate(values)]
    assert answer("models", "list", *remote) == {"models": []}


def test_a_table_of_many_models_is_refused(public_data):
    refusal = run("solve", public_data / "mdp/riverswim_ensemble.csv", "--gamma", 0.9, status=2)
    assert "sum to 100" in refusal.stderr
    assert "'idoutcome'" in refusal.stderr


def test_json_has_the_contracts_keys():
    table = HEADER + "a,wait,a,1,1\na,leave,end,1,3\n"
    result = answer("solve", "-", "--gamma", 0.5, "--q", input=table)
    assert result.pop("seconds") >= 0
    assert result.pop("error_bound") <= 1e-6
    assert result == {
        "values": {"a": 3, "end": 0},
        "policy": {"a": "leave"},
        "q": {"a": {"wait": 2.5, "leave": 3}},
        "stop_reason": "converged",
    }
    assert answer("solve", "-", "--gamma", 0.5, "--minimize", input=table)["policy"] == {
        "a": "wait"
    }


def test_output_reads_back_and_labels_stay_text(tmp_path):
    labels = ["=1+1", "'@x", 'say ""hi"", twice', "-3", "é\x1b[2J"]
    rows = [
        f'"{s}","{a}","{s}",1,{i * j}' for i, s in enumerate(labels) for j, a in enumerate(labels)
    ]
    (tmp_path / "m.csv").write_text(HEADER + "\n".join(rows))
    question = (tmp_path / "m.csv", "--gamma", 0.5)
    shown = run("solve", *question, "--output", tmp_path / "p.csv").stdout
    assert "\x1b" not in shown
    assert "\n'=1+1," in (tmp_path / "p.csv").read_text()
    values = answer("evaluate", *question, "--policy", tmp_path / "p.csv")["values"]
    assert_allclose(list(values.values()), 8 * np.arange(5), atol=1e-6)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.csv", "p.csv"]


def test_resource_commands(maintenance, remote):
    assert answer("models", "create", "plant", maintenance, *remote)["states"] == 5
    best = answer("solve", "plant", "--gamma", 0.9, "--save-policy", "best", *remote)
    again = answer("evaluate", "plant", "--gamma", 0.9, "--policy", "best", *remote)
    assert again["values"] == pytest.approx(best["values"], abs=2e-6)
    assert "best" in run("policies", "list", *remote).stdout
    run("models", "delete", "plant", *remote)
    assert "no model named 'plant'" in run("models", "get", "plant", *remote, status=2).stderr


def test_learn_alone_and_in_a_kept_session(remote):
    log = "state,action,reward,next_state,terminated\nA,go,0,B,0\nB,go,1,,1\nB,go,0,,1\n"
    learn = ("learn", "-", "--method", "model", "--gamma", 0.5)
    assert answer(*learn, input=log)["values"] == pytest.approx({"A": 0.25, "B": 0.5})
    run(*learn, "--session", "s", *remote, input=log)
    assert "line 5" in run(*learn, "--session", "s", *remote, input=log + "B\n", status=2).stderr
    assert answer(*learn, "--session", "s", *remote, input=log)["transitions"] == 6
    other = ("learn", "-", "--method", "td", "--gamma", 0.5, "--session", "s", *remote)
    assert "repeat its options" in run(*other, input=log, status=2).stderr


def test_stopping_short_still_prints(maintenance):
    for option, reason in (("--tolerance=1e-20", "rounding"), ("--time-limit=0", "time_limit")):
        result = answer("solve", maintenance, "--gamma", 0.99, option, status=3)
        assert result["stop_reason"] == reason
        assert len(result["values"]) == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("solve", "-", "--gamma", 0.9), "-: line 2: probability is 'x'"),
        (("solve", "missing.csv", "--gamma", 0.9), "cannot read missing.csv: No such file"),
        (("solve", ".", "--gamma", 0.9), "cannot read .: Is a directory"),
        (("solve", "-", "--gamma", "high"), "--gamma"),
        (("evaluate", "-", "--gamma", 0.9), "--policy is required"),
        (("serve", "--listen", "0.0.0.0:0"), "--insecure"),
    ],
)
def test_bad_usage_or_input_exits_2(arguments, message):
    done = run(*arguments, input=HEADER + "a,b,c,x,0\n", status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_failures_exit_1(address, maintenance, tmp_path):
    assert "in use" in run("serve", "--listen", address, status=1).stderr
    solve = ("solve", maintenance, "--gamma", 0.9)
    assert "cannot reach" in run(*solve, "--server", f"unix:{tmp_path}/none", status=1).stderr
    assert "cannot write" in run(*solve, "--output", tmp_path / "no/p.csv", status=1).stderr


def test_output_to_a_redirected_stream_keeps_what_was_there(maintenance, tmp_path):
    (tmp_path / "all.txt").write_text("earlier\n")
    with (tmp_path / "all.txt").open("a") as file:
        command = ["markval", "solve", maintenance, "--gamma", "0.9", "--output", "/dev/stdout"]
        subprocess.run(command, stdout=file, check=True)
    assert (tmp_path / "all.txt").read_text().startswith("earlier\nstate,action,value\n")


def test_terminal_values_come_from_a_table(tmp_path):
    model, last = tmp_path / "model.csv", tmp_path / "last.csv"
    model.write_text(HEADER + "old,keep,old,1,1\nold,swap,new,1,-2\nnew,sell,gone,1,3\n")
    question = ("solve", model, "--horizon", 1, "--terminal-values", last)
    last.write_text("state,value\nnew,10\nold,0.5\n")
    found = answer(*question)
    assert found["values"] == {"old": 8, "new": 3, "gone": 0}
    assert found["policy"]["old"] == "swap"
    last.write_text("state,value\nnew,10\n")
    assert "terminal_values has no row for state 'old'" in run(*question, status=2).stderr


def test_a_created_session_takes_a_simulators_steps(client, remote, tiger):
    options = ("--method", "model", "--gamma", 0.5, *remote)
    made = answer("sessions", "create", "coin", "--states", 2, "--actions", 1, *options)
    assert (made["name"], made["states"], made["transitions"]) == ("coin", 2, 0)
    session = client.session("coin")
    session.send(state=[0, 1], action=[0, 0], reward=[1, 4], next_state=[1, 1])
    assert_allclose(session.values([0, 1]), [5, 8])
    assert "already" in run("sessions", "create", "coin", *options, status=2).stderr

    assert answer("sessions", "create", "doors", "--model", tiger, *options)["actions"] == 3
    assert answer("models", "list", *remote) == {"models": []}


def test_a_compared_policy_with_no_labels_goes_by_index(client, remote, tmp_path):
    model = tmp_path / "model.csv"
    model.write_text(HEADER + "1,1,1,1,0\n1,2,2,1,1\n2,1,1,1,0\n2,2,2,1,1\n")
    client.create_policy([1, 0], name="mine")
    found = answer("evaluate", model, "--policy", "mine", "--compare", "--gamma", 0.5, *remote)
    assert found["policy"] == {"1": "2", "2": "1"}
