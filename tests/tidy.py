"""Runs clang-tidy on each C++ file that has not already passed as it now stands.

    python tests/tidy.py CLANG_TIDY    (from the root, after a whole build)

A pass is recorded under a digest of all that the verdict depends on: the linter, its settings, the
compiler's flags, and the text of the file and of every header that the build saw it include.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
BUILD = ROOT / "build"
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "markval" / "tidy"
# Clang cannot read GCC's precompiled headers. Without them, a missing #include also shows.
PRECOMPILED = re.compile(r" (-fpch-preprocess|-Winvalid-pch|-include \S+)")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@functools.cache
def digest(name):
    return hashlib.sha256((BUILD / name).read_bytes()).hexdigest()


def inputs_by_object():
    """The files that each object file was compiled from, as Ninja recorded them."""
    records = (r.splitlines() for r in output_of("ninja", "-C", BUILD, "-t", "deps").split("\n\n"))
    return {
        lines[0].split(":")[0]: [name.strip() for name in lines[1:] if ".gch" not in name]
        for lines in records
        if lines
    }


def main(linter):
    inputs = inputs_by_object()
    # The precompiled headers are other projects', and change only with their packages.
    settings = [
        output_of(linter, "--version"),
        digest(ROOT / ".clang-tidy"),
        *sorted({digest(n) for made in inputs if made.endswith(".gch") for n in inputs[made]}),
    ]

    def passes(entry):
        words = shlex.split(PRECOMPILED.sub("", entry["command"]))
        flags, made = words[1 : words.index("-o")], words[words.index("-o") + 1]
        facts = json.dumps([settings, flags, entry["file"], sorted(set(map(digest, inputs[made])))])
        record = PASSES / hashlib.sha256(facts.replace(str(ROOT), "").encode()).hexdigest()
        if record.exists():
            return True
        command = [linter, "--quiet", entry["file"], "--", *flags, "-w", "-Wno-error"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            record.touch()
        else:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    PASSES.mkdir(parents=True, exist_ok=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    ours = [entry for entry in entries if not Path(entry["file"]).is_relative_to(BUILD)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        verdicts = list(threads.map(passes, ours))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
