"""Files and data frames, as the pieces that the server reads."""

import os
import pathlib
import re
from collections.abc import Iterator
from typing import Any

from markval.errors import InputError

Path = str | os.PathLike[str]
_PIECE = 1 << 20
_COMPANIONS = {
    "labels": "lab",
    "state_rewards": r"srew|state\.rew",
    "transition_rewards": r"trew|trans\.rew",
}


def is_frame(value: object) -> bool:
    return hasattr(value, "to_csv") and hasattr(value, "columns")


def pieces(source: Any) -> Iterator[bytes]:
    """The bytes of a file or a pandas DataFrame. A missing file raises at once."""
    if is_frame(source):
        levels = [name for name in source.index.names if name and name not in source.columns]
        return _frame_pieces(source.reset_index(levels) if levels else source)
    file = open(source, "rb")  # noqa: SIM115 (the generator closes it)

    def read() -> Iterator[bytes]:
        with file:
            # An empty file is sent as a blank line, so that the server says that it is empty.
            yield file.read(_PIECE) or b"\n"
            yield from iter(lambda: file.read(_PIECE), b"")

    return read()


def _frame_pieces(frame: Any) -> Iterator[bytes]:
    for row in range(0, max(len(frame), 1), 1 << 16):
        text = frame.iloc[row : row + (1 << 16)].to_csv(index=False, header=row == 0).encode()
        yield from (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))


def companions(model: Any, **given: Path | None) -> dict[str, Path]:
    """The files that go with a ``.tra`` file: those `given`, and else those beside it."""
    files = {kind: path for kind, path in given.items() if path is not None}
    if is_frame(model) or not (
        named := re.fullmatch(r"(.*)(\.tra(\.gz)?)", os.path.basename(model))
    ):
        return files
    folder = pathlib.Path(model).parent
    # A reward file that is named stands alone, so that others beside the model can be left out.
    wanted = {"labels"} if files.keys() - {"labels"} else set(_COMPANIONS)
    for kind in wanted - files.keys():
        pattern = re.compile(rf"({re.escape(named[1])}\d*)(\..*)?\.({_COMPANIONS[kind]})(\.gz)?")
        matches = filter(None, map(pattern.fullmatch, sorted(os.listdir(folder))))
        found = [
            m[0] for m in matches if m[1] == named[1] or not (folder / (m[1] + named[2])).exists()
        ]
        if len(found) > 1:
            raise InputError(
                f"both {found[0]} and {found[1]} go with {named[0]}; give {kind}=", "BAD_OPTION"
            )
        if found:
            files[kind] = folder / found[0]
    return files
