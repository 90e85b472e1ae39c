"""UMB files, against the format's layout as tarfile and NumPy read and write it."""

import io
import json
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_prism import JOB, QUEUE, WALK
from test_rules import SHOP
from test_tables import Folder, cases, near

import markval

DOUBLE = {"type": "double", "size": 64}


@pytest.fixture
def folder(tmp_path, address, workspace):
    return Folder(tmp_path, address, workspace)


def bits(*flags):
    return np.packbits(np.pad(flags, (0, -len(flags) % 64)), bitorder="little").tobytes()


def umb(files=(), system=(), compression="gz", **index):
    """A gamble: `bet` pays 1 and wins with chance 1/4, and `quit` loses."""
    parts = {
        "state-to-choices.bin": np.array([0, 2, 3, 4], "<u8"),
        "choice-to-branches.bin": np.array([0, 3, 4, 5, 6], "<u8"),
        "branch-to-target.bin": np.array([0, 1, 2, 2, 1, 2], "<u8"),
        "branch-to-probability.bin": np.array([0.5, 0.25, 0.25, 1, 1, 1]),
        "state-is-initial.bin": bits(1, 0, 0),
        "actions/choices/string-mapping.bin": np.array([0, 3, 7, 7], "<u8"),
        "actions/choices/strings.bin": b"betquit",
        "actions/choices/values.bin": np.array([0, 1, 2, 2], "<u4"),
        "annotations/aps/won/states/values.bin": bits(0, 1, 0),
        "annotations/rewards/pay/choices/values.bin": np.array([1.0, 0, 0, 0]),
        "valuations/states/valuations.bin": bytes([0b000, 0b111, 0b010]),
    } | dict(files)
    counts = {"players": 1, "states": 3, "initial-states": 1, "choices": 4, "choice-actions": 3}
    counts |= {"branches": 6, "branch-actions": 0, "observations": 0}
    variables = [
        {"name": "purse", "type": {"type": "int", "size": 2}},
        {"name": "glad", "type": {"type": "bool", "size": 1}},
        {"padding": 5},
    ]
    index = {
        "format-version": 1,
        "format-revision": 0,
        "transition-system": {f"#{name}": count for name, count in counts.items()}
        | {"time": "discrete", "branch-probability-type": DOUBLE}
        | dict(system),
        "annotations": {
            "aps": {"won": {"applies-to": ["states"], "type": {"type": "bool", "size": 1}}},
            "rewards": {"pay": {"applies-to": ["choices"], "type": DOUBLE}},
        },
        "valuations": {"states": {"unique": True, "classes": [{"variables": variables}]}},
    } | index
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:" + compression) as archive:
        for name, part in ({"index.json": json.dumps(index).encode()} | parts).items():
            if part is not None:
                member = tarfile.TarInfo(name)
                member.size = len(bytes(part))
                archive.addfile(member, io.BytesIO(bytes(part)))
    return file.getvalue()


@pytest.mark.parametrize("compression", ["", "gz", "xz"])
def test_a_file_is_read_with_its_names(folder, compression):
    folder.save({"m.umb": umb(compression=compression)})
    answer = folder.answer("solve m.umb --gamma 1")
    assert answer["start_value"] == near(2)
    assert answer["policy"]["purse=0, glad=false"] == "bet"
    for goal in '"won"', "purse=-1 & glad":
        assert folder.answer(f"solve m.umb --property 'Pmax=? [F {goal}]'")["start_value"] == 0.5


def test_probabilities_may_be_fractions(folder):
    fractions = np.array([[1, 2], [1, 4], [1, 4], [1, 1], [1, 1], [3, 3]], "<u8")
    system = {"branch-probability-type": {"type": "rational", "size": 128}}
    folder.save({"m.umb": umb({"branch-to-probability.bin": fractions}, system)})
    assert folder.answer("solve m.umb --gamma 1")["start_value"] == near(2)


@cases(
    "case",
    {
        "cut short": (umb(compression="")[:2100], "truncated|damaged|short"),
        "a missing array": (umb({"branch-to-target.bin": None}), "lacks its targets"),
        "a short array": (umb({"branch-to-target.bin": b"\0" * 8}), "branch-to-target"),
        "a far target": (umb({"branch-to-target.bin": np.full(6, 2**40, "<u8")}), "state"),
        "offsets that fall": (umb({"state-to-choices.bin": np.uint64([0, 3, 2, 4])}), "choices"),
        "a wrong sum": (umb({"branch-to-probability.bin": np.full(6, 0.5)}), "sum"),
        "a count past the data": (umb(system={"#states": 10**9}), "state"),
        "a game": (umb(system={"#players": 2}), "game"),
        "observations": (umb(system={"#observations": 2}), "observ"),
        "a Markov automaton": (umb(system={"time": "urgent-stochastic"}), "automat"),
        "a later version": (umb(**{"format-version": 2}), "version"),
    },
)
def test_a_file_is_refused_with_its_cause(client, tmp_path, case):
    content, cause = case
    (tmp_path / "m.umb").write_bytes(content)
    with pytest.raises(markval.MarkvalError, match=cause):
        client.load_model(tmp_path / "m.umb")


def test_a_written_file_has_the_formats_layout(folder):
    folder.save({"m.prism": QUEUE}).run("export m.prism --output m.umb")
    with tarfile.open(folder.path / "m.umb") as archive:
        assert archive.getnames()[0] == "index.json"
        files = {member.name: archive.extractfile(member).read() for member in archive}
    system = json.loads(files["index.json"])["transition-system"]
    assert (system["time"], system["#states"], system["#branches"]) == ("stochastic", 4, 6)
    exits = np.frombuffer(files["state-to-exit-rate.bin"])
    assert exits.tolist() == [2, 5, 5, 3]
    sizes = np.diff(np.frombuffer(files["choice-to-branches.bin"], "<i8"))
    rates = np.frombuffer(files["branch-to-probability.bin"]) * exits.repeat(sizes)
    assert_allclose(rates, [2, 3, 2, 3, 2, 3])
    assert np.frombuffer(files["branch-to-target.bin"], "<u8").tolist() == [1, 0, 2, 1, 3, 2]


@cases(
    "case",
    {
        "a chain": (WALK, 'R{"height"}=? [ C<=5 ]', 'P=? [ F "top" ]'),
        "choices": (JOB, "Rmin=? [ F s>0 ]", "Pmax=? [ F s=2 ]"),
        "rates": (QUEUE, 'R{"served"}=? [ S ]', "R=? [ I=1.5 ]", "P=? [ F<=1 n=3 ]"),
    },
)
def test_a_program_survives_a_round_trip(client, tmp_path, case):
    program, *queries = case
    (tmp_path / "m.prism").write_text(program)
    model = client.load_model(tmp_path / "m.prism")
    model.export(tmp_path / "m.umb")
    again = client.load_model(tmp_path / "m.umb")
    assert again.labels()[0] == model.labels()[0]
    for query in queries:
        assert again.solve(property=query).values == near(model.solve(property=query).values)


def test_rules_arrays_and_endings_survive_a_round_trip(client, tmp_path):
    P = np.array([[[0.5, 0.25, 0], [0, 0.5, 0.5]], [[0, 0, 1], [1, 0, 0]]]).reshape(4, 3)
    pairs = {"states": [0, 0, 1, 1], "actions": [0, 1, 0, 1], "termination": [0.25, 0, 0, 0]}
    for model in client.define_model(**SHOP), client.create_model(P, [3, 1, 2, -1], **pairs):
        model.export(tmp_path / "m.umb")
        values = client.load_model(tmp_path / "m.umb").solve(gamma=0.9).values
        expected = model.solve(gamma=0.9).values
        assert values[: len(expected)] == near(expected)


def test_every_kind_of_variable_survives_a_round_trip(client, tmp_path):
    model = client.define_model(
        lambda s, a, e, p: ({"dose": 2.5, "sky": "wet"}, s.dose + s.lot, s.sky == "wet"),
        states={"dose": [0.5, 2.5], "lot": range(0, 30, 10), "sky": ["wet", "dry"]},
    )
    model.export(tmp_path / "m.umb")
    again = client.load_model(tmp_path / "m.umb")
    assert again.labels()[0][:-1] == [f"{label}, _ended=false" for label in model.labels()[0]]
    assert again.solve(gamma=1).values[:-1] == near(model.solve(gamma=1).values)


def test_a_tables_labels_survive_a_round_trip(client, maintenance, tmp_path):
    model = client.load_model(maintenance)
    model.export(tmp_path / "m.umb")
    assert client.load_model(tmp_path / "m.umb").labels() == model.labels()


def test_only_the_cost_is_minimised_after_a_round_trip(client, tmp_path):
    (tmp_path / "both.csv").write_text("s,a,sp,p,cost,fun\nx,stay,x,1,1,2\nx,play,x,1,3,5\n")
    table = client.load_model(tmp_path / "both.csv")
    assert sum("ignored" in note for note in table.info().notes) == 1
    table.export(tmp_path / "both.umb")
    copy = client.load_model(tmp_path / "both.umb")
    assert copy.solve(gamma=0.5).values == pytest.approx([2])
    assert copy.solve(gamma=0.5, reward="fun").values == pytest.approx([10])
