"""Runs markval beside Storm, from a program in PRISM's language to a property's value.

    build/peers/bin/pip install 'stormpy==2.*'
    ./dev bench checkers times|unseen|values FOLDER [FAMILY ...]

FOLDER is `benchmarks` in a copy of the Quantitative Verification Benchmark Set (qcomp.org).

times: races the questions of TIMED, the best of two. Both tools have their default, sound,
    settings. Our time includes starting the program.
unseen: the same for UNSEEN, whose times had no influence on the program.
values: compares the values of every property of every family, on its largest instance of up to
    MOST_STATES states.
"""

import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import geometric_mean

MOST_STATES = 2e5
MOST_SECONDS = 30
TIMED = [
    ("crowds.prism", "TotalRuns=5,CrowdSize=15", "P=? [ F observe0>1 ]"),
    ("nand.prism", "N=40,K=1", "P=? [ F s=4 & z/N<0.1 ]"),
    ("consensus.4.prism", "K=4", 'Pmax=? [ F "finished"&!"agree" ]'),
    ("consensus.6.prism", "K=2", 'R{"steps"}min=? [ F "finished" ]'),
    ("csma.3-4.prism", "", 'R{"time"}max=? [ F "all_delivered" ]'),
    ("firewire.false.prism", "delay=36,deadline=800", 'R{"time"}max=? [ F "done" ]'),
    ("wlan.4.prism", "COL=0", 'R{"cost"}max=? [ F s1=12 & s2=12 ]'),
    ("zeroconf.prism", "N=1000,K=4,reset=false", "Pmax=? [ F (l=4 & ip=1) ]"),
    ("brp.prism", "N=64,MAX=5", "P=? [ F !(srep=0) & !recv ]"),
    ("embedded.prism", "MAX_COUNT=8", 'P=? [ !"down" U "fail_io" ]'),
    ("tandem.prism", "c=127", 'R{"customers"}=? [ S ]'),
    ("polling.11.prism", "", "S=? [ s1=1 & !(s=1 & a=1) ]"),
    ("cluster.prism", "N=64", 'P=? [ F<=100 !"minimum" ]'),
]
UNSEEN = [
    ("egl.prism", "N=7,L=2", 'R{"messages_A_needs"}=? [ F phase=4 ]'),
    ("fms.prism", "n=4", 'R{"productivity"}=? [ S ]'),
    ("kanban.prism", "t=3", 'R{"throughput"}=? [ S ]'),
    ("mapk_cascade.prism", "N=3", 'R{"time"}=? [ F kpp=N ]'),
    ("wlan_dl.1.prism", "deadline=80", "Pmin=? [ F s1=12 & s2=12 ]"),
    ("pacman.nm", "MAXSTEPS=25", 'Pmin=? [ F "Crash" ]'),
    ("eajs.4.prism", "energy_capacity=200", 'R{"utilityLocal"}max=? [ F emptyBattery ]'),
]
NAME = re.compile(r'"(\w+)"\s*:')


def largest_instance(index):
    """Its states, program, file of properties and constants, or None."""
    instances = []
    for file in json.loads(index.read_text("utf-8-sig"), parse_int=float)["files"]:
        originals = file.get("original-file", [])
        paths = [
            index.parent / n for n in ([originals] if isinstance(originals, str) else originals)
        ]
        programs = [p for p in paths if p.suffix in (".prism", ".pm", ".nm", ".sm") and p.exists()]
        properties = [p for p in paths if p.suffix in (".props", ".prctl")]
        for one in file.get("open-parameter-values", []) if programs and properties else ():
            sizes = [s["number"] for s in one.get("states", []) if isinstance(s["number"], float)]
            values = [f"{x['name']}={x['value']}".removesuffix(".0") for x in one.get("values", [])]
            constants = ",".join(values).replace("=True", "=true").replace("=False", "=false")
            if sizes and max(sizes) <= MOST_STATES:
                instances.append((max(sizes), programs[0], properties[0], constants))
    return max(instances, default=None)


def storm(program, constants, properties):
    """The seconds, the peak megabytes, and the least and greatest initial values."""
    import stormpy

    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # It warns of every CTMC.
    start = time.perf_counter()
    parsed = stormpy.parse_prism_program(program, prism_compatibility=True)
    formulas = stormpy.parse_properties(properties, parsed)
    parsed, formulas = stormpy.instantiate_constants(parsed, constants, formulas)
    model = stormpy.build_model(parsed, formulas)
    result = stormpy.model_checking(model, formulas[0], only_initial_states=True)
    seconds = time.perf_counter() - start
    values = [float(result.get_value(state)) for state in model.initial_states]
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, int(peak) / 1000, min(values), max(values)


def in_a_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(MOST_SECONDS)


def markval(program, constants, *options):
    """The seconds, the peak megabytes, and the value or None."""
    command = ["markval", "solve", program, *options, "--json", "--time-limit", str(MOST_SECONDS)]
    command += ["--const", constants] * bool(constants)
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        value = None if status else float(json.load(output)["start_value"])
    return seconds, usage.ru_maxrss / 1000, value


def agrees(value, low, high):
    return low <= value <= high or any(math.isclose(value, x, rel_tol=3e-6) for x in (low, high))


def times(questions, folder, *families):
    ratios = []
    for name, constants, query in questions:
        program = next(Path(folder).rglob(name))
        if families and name.split(".")[0] not in families:
            continue
        theirs = min(in_a_new_process(storm, program, constants, query) for _ in range(2))
        ours = min(markval(program, constants, "--property", query) for _ in range(2))
        assert agrees(ours[2], *theirs[2:]), (name, ours, theirs)
        ratios.append(theirs[0] / ours[0])
        figures = f"{theirs[0]:.3f} | {ours[0]:.3f} | {ratios[-1]:.1f}"
        print(f"| {program.stem} | {figures} | {theirs[1]:.0f} | {ours[1]:.0f} |", flush=True)
    print(f"mean {geometric_mean(ratios):.1f}x, worst {min(ratios):.1f}x")


def compare(program, properties, constants, name):
    value = markval(program, constants, "--properties", properties, "--property", name)[2]
    if value is None:
        return "no answer from markval"
    statements = re.sub("//.*", "", properties.read_text("utf-8-sig")).split(";")
    kept = "".join(s + ";" for s in statements if s.strip() and NAME.findall(s) in ([], [name]))
    try:
        low, high = in_a_new_process(storm, program, constants, kept)[2:]
    except Exception:
        return "no answer from Storm"
    return "agrees" if agrees(value, low, high) else f"DIFFERS: {value} for {low}"


def values(folder, *families):
    outcomes = Counter()
    for index in sorted(Path(folder).glob("*/*/index.json")):
        family, kind = index.parent.name, index.parent.parent.name
        wanted = kind in ("dtmc", "ctmc", "mdp") and family in (families or [family])
        if not wanted or not (instance := largest_instance(index)):
            continue
        for name in NAME.findall(instance[2].read_text("utf-8-sig")):
            outcome = compare(*instance[1:], name)
            print(f"{family:20}{name:28}{outcome}", flush=True)
            outcomes[outcome.partition(":")[0]] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    jobs = {"times": partial(times, TIMED), "unseen": partial(times, UNSEEN), "values": values}
    jobs[sys.argv[1]](*sys.argv[2:])
