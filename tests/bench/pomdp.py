"""Times the POMDP solver beside SARSOP, to the gap that SARSOP reaches in ten seconds.

    ./dev bench pomdp PATH/TO/pomdpsol [FILE.pomdp ...]

With no files, it takes the models of unseen_pomdps.py.
Our seconds are for the whole command. SARSOP's are by its own clock, and leave out its reading.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import unseen_pomdps


def sarsop(program, file):
    """Its seconds and gap, or None for a file that it refuses."""
    with tempfile.TemporaryDirectory() as folder:
        command = [program, file, "--precision", "1e-3", "--timeout", "10"]
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    rows = re.findall(r"^ *([\d.]+) +\d+ +\d+ +\S+ +\S+ +(\S+) +\d+ +\d+ *$", said.stdout, re.M)
    return tuple(map(float, rows[-1])) if rows else None


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program", type=Path)
    parser.add_argument("files", type=Path, nargs="*")
    arguments = parser.parse_args()
    print(f"{'model':24}{'gap':>9}{'SARSOP':>9}{'markval':>9}")
    for file in arguments.files or [unseen_pomdps.write(it, folder) for it in unseen_pomdps.MODELS]:
        if not (theirs := sarsop(arguments.program.resolve(), file.resolve())):
            continue
        seconds, gap = theirs[0], max(theirs[1], 1e-3)
        start = time.perf_counter()
        said = subprocess.check_output(["markval", "solve", file, f"--tolerance={gap}", "--json"])
        ours = time.perf_counter() - start
        answer = json.loads(said)
        assert answer["upper_bound"] - answer["lower_bound"] <= gap
        print(f"{file.stem:24}{gap:9.3g}{seconds:9.2f}{ours:9.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
