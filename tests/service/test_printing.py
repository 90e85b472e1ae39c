"""What the CLI prints can be read by people, and what it saves by spreadsheets."""

import codecs
import re
import sys
import unicodedata

import pytest
from test_cli import HEADER
from test_tables import Folder, near, paying

SOLVE = "solve m.csv --gamma 0.5"
NEGATIVE_ZERO = re.compile(r"-0(\.0*)?(?![.\d])")


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace)


def first_table(done):
    return done.stdout.split("\n\n")[0].splitlines()


def last_cells(done):
    return {line.split()[0]: line.split()[-1] for line in first_table(done)}


def test_small_numbers_keep_their_significant_digits(folder):
    numbers = [4.27e-5, -4.27e-5, 8.125e-4, 1.5e-9, 0.25, 1234.5]
    shown = last_cells(folder.save({"m.csv": paying(numbers)}).run(SOLVE))
    assert [float(shown[str(i)]) for i in range(len(numbers))] == numbers
    assert shown["4"] == "0.250000"


def test_a_small_probability_is_not_shown_as_zero(folder):
    folder.save({"m.csv": "from,to,p\nup,lost,2.5e-8\nup,safe,0.999999975\n"})
    assert float(last_cells(folder.run("solve m.csv --target lost --reach"))["up"]) == 2.5e-8


@pytest.mark.parametrize("options", ["", "--minimize", "--json", "--minimize --json"])
def test_zero_has_no_sign(folder, options):
    rows = "idle,wait,idle,1,-0.0\nbusy,wait,idle,1,0\ntiny,wait,idle,1,-1e-30\nbig,go,idle,1,-1\n"
    folder.save({"m.csv": HEADER + rows})
    done = folder.run(f"{SOLVE} --q --start idle --output v.csv --export-q q.csv {options}")
    saved = [(folder.path / name).read_text() for name in ("v.csv", "q.csv")]
    for output in (done.stdout, *saved):
        assert "idle" in output
        assert not NEGATIVE_ZERO.search(output), output


def width(text):
    """How many columns of a terminal some text takes."""
    letters = [letter for letter in text if not unicodedata.combining(letter)]
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in letters)


def test_accented_and_wide_labels_line_up(folder):
    labels = ["plain", "dégradé", "Überholung", "故障中", "정상", "x\u0304", "🌧🙂", "сбой"]
    rows = [
        f"{s},{a},{s},1,{10**i}\n"
        for i, (s, a) in enumerate(zip(labels, labels[::-1], strict=True))
    ]
    lines = first_table(folder.save({"m.csv": HEADER + "".join(rows)}).run(SOLVE))
    assert len(lines) == 1 + len(labels)
    assert len({width(line) for line in lines}) == 1
    assert len({width(re.match(r"\S+ +", line)[0]) for line in lines}) == 1


@pytest.mark.parametrize(
    ("state", "action", "marked"), [("usé", "go", True), ("up", "修理", True), ("up", "go", False)]
)
def test_a_csv_file_has_a_byte_order_mark_if_excel_needs_one(folder, state, action, marked):
    folder.save({"m.csv": f"{HEADER}new,go,{state},1,0\n{state},{action},{state},1,1\n"})
    folder.run(f"{SOLVE} --output policy.csv --export-q q.csv")
    simulate = "simulate m.csv --policy policy.csv --start new --episodes 1 --max-steps 3"
    folder.run(f"{simulate} --output log.csv")
    folder.run("learn log.csv --method model --gamma 0.5 --export-model counted.csv")
    for name in ("policy.csv", "q.csv", "log.csv", "counted.csv"):
        content = (folder.path / name).read_bytes()
        assert content.startswith(codecs.BOM_UTF8) == marked, name
        assert f"{state},{action}" in content.decode()
    assert folder.values("solve counted.csv --gamma 0.5") == near({"new": 1, state: 2})

    # Programs that read a pipe or JSON do not expect the mark.
    assert "\ufeff" not in folder.run(simulate).stdout
    folder.run(f"{SOLVE} --output policy.json")
    assert (folder.path / "policy.json").read_bytes().startswith(b"{")


@pytest.mark.parametrize("axes", [1, 7])
@pytest.mark.parametrize(
    "learner", ["q --features grid:2", "td --features tiles:2x2", "lstd --features fourier:1"]
)
def test_the_largest_box_is_learnt_in_or_refused_without_a_crash(folder, axes, learner):
    def point(number):
        return ",".join([repr(number)] * axes)

    header = ",".join(f"state_{axis}" for axis in range(axes))
    folder.save({"log.csv": f"{header},action,reward\n" + f"{point(1)},go,1\n" * 3})
    largest = sys.float_info.max
    learn = f"learn log.csv --gamma 0.5 --method {learner} --high={point(largest)}"
    assert folder.answer(f"{learn} --low={point(0)} --report page.html")["transitions"] == 2
    assert re.search(r"transitions +2\n", folder.run(f"{learn} --low={point(0)}").stdout)
    assert "unbounded" in folder.refusal(f"{learn} --low={point(-largest)}")
