"""An error's advice, when followed, gives the answer that was meant."""

import pytest
from test_cli import answer, run

import markval

MOVES = "state,action,next_state,probability\na,cheap,b,1\na,dear,b,1\nb,go,end,1\n"


@pytest.fixture
def solve(tmp_path, address, workspace):
    """Saves a model and perhaps a table of rewards, and gives the arguments that solve it."""

    def arguments(model, rewards=None):
        (tmp_path / "m.csv").write_text(model)
        (tmp_path / "r.csv").write_text(rewards or "")
        second = ["--transition-rewards", tmp_path / "r.csv"] if rewards else []
        remote = "--server", address, "--workspace", workspace
        return "solve", tmp_path / "m.csv", "--gamma", 0.5, *second, *remote

    return arguments


def refusal(arguments):
    return run(*arguments, status=2).stderr


def test_a_terminal_states_reward_can_be_paid_on_arrival(solve):
    assert "next_state and reward" in refusal(solve(MOVES, "state,reward\nend,8\n"))
    found = answer(*solve(MOVES, "next_state,reward\nend,8\n"))["values"]
    assert found == pytest.approx({"a": 4, "b": 8, "end": 0}, abs=1e-6)


def test_an_unknown_amount_is_not_maximised(solve):
    table = "state,action,{}\na,cheap,1\na,dear,9\n"
    assert "'expense' reward if more is better" in refusal(solve(MOVES, table.format("expense")))
    assert answer(*solve(MOVES, table.format("cost")))["policy"]["a"] == "cheap"
    assert answer(*solve(MOVES, table.format("profit")))["policy"]["a"] == "dear"


def test_a_reward_beside_a_cost(solve):
    arguments = solve("s,a,sp,p,reward,cost\na,x,b,1,5,2\na,y,b,1,7,3\n")
    assert "--column reward=NAME or --column cost=NAME" in refusal(arguments)
    assert answer(*arguments, "--column", "cost=cost")["values"]["a"] == pytest.approx(2)
    assert "--column" not in refusal(solve(MOVES, "state,reward,cost\na,1,2\n"))


@pytest.mark.parametrize(("third", "half"), [(0.33, 0.5), (33, 50)])
def test_normalizing_is_not_advised_where_it_would_hide_a_missing_row(solve, third, half):
    thirds = "".join(f"{s},{y},{third},1\n" for s in "ab" for y in "abc")
    table = "state,next_state,probability,reward\n" + thirds
    assert "--normalize" in refusal(solve(table))
    said = refusal(solve(table + f"c,a,{half},1\n"))
    assert "line 8: state 'c'" in said
    assert "--normalize" not in said


def test_several_models_can_be_averaged(solve):
    table = "s,a,sp,p,r,run\nx,go,y,1,2,first\nx,go,y,1,4,second\n"
    assert "remove those columns and give --normalize" in refusal(solve(table))
    pooled = solve("s,a,sp,p,r\nx,go,y,1,2\nx,go,y,1,4\n")
    assert answer(*pooled, "--normalize")["values"]["x"] == pytest.approx(3)


def test_a_matrix_with_a_state_under_two_names(solve):
    matrix = "state,reward,sun,rain,Remarks\nsun,2,0.5,0.5,checked\n{},0,,1,\n"
    assert "row 'wet' in the place of the column 'rain'" in refusal(solve(matrix.format("wet")))
    assert answer(*solve(matrix.format("rain")))["values"]["sun"] == pytest.approx(8 / 3)


def test_python_is_told_its_own_arguments(client, tmp_path):
    (tmp_path / "log.csv").write_text("obs_0,obs_1,a,r\n0.5,0.5,0,1\n")
    with pytest.raises(markval.InputError, match=r"states=markval\.Box"):
        client.create_session(method="td", gamma=0.5).import_log(tmp_path / "log.csv")
