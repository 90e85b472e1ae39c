"""Times a durable session beside bare SQLite, and its restart; or keeps many streams busy.

    ./dev bench durable [--billions 1]
    ./dev bench durable --soak MINUTES

The bare side commits the same columns 4 MB at a time, as the server does, and drops them as often.
"""

import argparse
import contextlib
import os
import signal
import sqlite3
import tempfile
import time
from pathlib import Path

import ingest
from servers import MARKVAL, running

import markval

SESSION = {"states": 10_000, "actions": ingest.ACTIONS, "method": "td", "gamma": 0.99}


def serving(folder):
    return running(*(word for word in MARKVAL if word != "--in-memory"), "--data", folder)


def bare(folder, columns):
    whole = memoryview(b"".join(column.tobytes() for column in columns.values()))
    with contextlib.closing(sqlite3.connect(f"{folder}/bare.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA page_size = 65536;"
            "PRAGMA secure_delete = OFF; CREATE TABLE IF NOT EXISTS batches (bytes)"
        )
        start = time.perf_counter()
        for repeat in range(ingest.REPEATS):
            for at in range(0, len(whole), 4 << 20):
                with database:
                    database.execute("INSERT INTO batches VALUES (?)", [whole[at : at + (4 << 20)]])
            if repeat % 4 == 3:
                with database:
                    database.execute("DELETE FROM batches")
        return ingest.REPEATS * ingest.ROWS / (time.perf_counter() - start)


def ingest_and_restart(folder, billions):
    columns = ingest.transitions(SESSION["states"])
    with serving(f"{folder}/data") as (address, pid), markval.connect(address) as client:
        session = client.create_session("s", **SESSION)
        turns = [(bare(folder, columns), ingest.python_session(session, columns)) for _ in range(3)]
        theirs, ours = map(max, zip(*turns, strict=True))
        print(f"{ours / 1e6:.1f} million/s; SQLite {theirs / 1e6:.1f}: {ours / theirs:.0%}")
        while (count := session.info().transitions) < billions * 1e9:
            ingest.python_session(session, columns)
        os.kill(pid, signal.SIGKILL)
    size = sum(file.stat().st_size for file in Path(folder, "data").iterdir())
    start = time.perf_counter()
    with serving(f"{folder}/data") as (address, _), markval.connect(address) as client:
        assert client.session("s").info().transitions == count
        seconds = time.perf_counter() - start
    print(f"killed after {count} transitions, with {size / 1e6:.0f} MB: back in {seconds:.1f} s")


def soak(folder, minutes):
    columns, rounds = ingest.transitions(SESSION["states"], 200), 0
    with serving(folder) as (address, pid), markval.connect(address) as client:
        sessions = [client.create_session(f"s{i}", **SESSION) for i in range(100)]
        streams = [client.session(session.name) for session in sessions * 5]
        for minute in range(1, minutes + 1):
            end = time.monotonic() + 60
            while time.monotonic() < end:
                for stream in streams:
                    stream.send(**columns)
                rounds += 1
                time.sleep(0.5)
            resident = Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]
            print(f"minute {minute}: {int(resident) / 1e3:.0f} MB", flush=True)
        for stream in streams:
            stream.flush()
        assert {session.info().transitions for session in sessions} == {1000 * rounds}
        print(f"{rounds * len(streams)} batches, each there once")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--billions", type=float, default=1)
    parser.add_argument("--soak", type=int, metavar="MINUTES")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        soak(folder, args.soak) if args.soak else ingest_and_restart(folder, args.billions)


if __name__ == "__main__":
    main()
