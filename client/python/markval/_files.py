"""Files and data frames, as the pieces that the server reads."""

import contextlib
import functools
import os
import pathlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from markval import _display
from markval._frames import frame_chunks, frame_of, is_frame
from markval.errors import InputError

Path = str | os.PathLike[str]
_PIECE = 1 << 20
_REWARDS = r"\.(srew|trew|state\.rew|trans\.rew)(\.gz)?"


def pieces(path: Path) -> Iterator[bytes]:
    """The bytes of a file. A missing one raises at once."""
    file = open(path, "rb")  # noqa: SIM115 (the generator closes it)

    def read() -> Iterator[bytes]:
        with file:
            # An empty file is sent as a blank line, so that the server says that it is empty.
            yield file.read(_PIECE) or b"\n"
            yield from iter(lambda: file.read(_PIECE), b"")

    return read()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A private file that takes the place of `path` only once it is whole.

    Where the system allows, it has no name until then, so nothing is left if the process is killed.
    """
    draft = f"{os.path.abspath(path)}.{os.urandom(4).hex()}.draft"
    try:
        number, unnamed = os.open(os.path.dirname(draft), os.O_TMPFILE | os.O_WRONLY, 0o600), True
    except (AttributeError, OSError):
        number, unnamed = os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), False
    try:
        with open(number, "wb") as file:
            yield file
            file.flush()
            os.fsync(file)
            if unnamed:  # Only with a folder's descriptor does Python have the link followed.
                link = functools.partial(os.link, f"/proc/self/fd/{number}", src_dir_fd=number)
                if not os.path.lexists(path):
                    link(path)
                    return
                link(draft)
        os.replace(draft, path)
    finally:
        pathlib.Path(draft).unlink(missing_ok=True)


def as_frame(source: Any) -> Any:
    """Arrays by name, or a Parquet file, as a DataFrame. Any other table as it is."""
    if isinstance(source, Mapping):
        source = frame_of(source)
    if not is_frame(source) and _is_parquet(source):
        try:
            source = _display.pandas().read_parquet(source)
        except ImportError as error:
            raise InputError(
                f"{source} is a Parquet file; to read it, pip install pandas pyarrow", "BAD_FILE"
            ) from error
        except ValueError as error:
            raise InputError(f"{source} is a damaged Parquet file: {error}", "BAD_FILE") from error
    return source


def table_parts(source: Any, prefix: str = "") -> Iterator[dict[str, Any]]:
    """A file or a DataFrame, as the field ``file`` or ``frame`` of one message after another."""
    if is_frame(source := as_frame(source)):
        return ({prefix + "frame": chunk} for chunk in frame_chunks(source))
    return ({prefix + "file": piece} for piece in pieces(source))


def can_be_read_twice(source: Any) -> bool:
    return (
        is_frame(source)
        or isinstance(source, Mapping)
        or os.path.isfile(source)
        or os.path.isdir(source)
    )


def _is_parquet(path: Path) -> bool:
    if not os.path.isfile(path):
        return os.path.isdir(path) and os.fspath(path).rstrip("/").endswith(".parquet")
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


def _beside(path: Any, pattern: str) -> list[pathlib.Path]:
    folder = pathlib.Path(path).parent
    return [folder / name for name in sorted(os.listdir(folder)) if re.fullmatch(pattern, name)]


def _name_parts(path: Any, ending: str) -> re.Match[str] | None:
    named = isinstance(path, str | os.PathLike)
    return re.fullmatch(f"(.*)({ending})", os.path.basename(path)) if named else None


def _beside_model(model: Any, ending: str) -> list[pathlib.Path]:
    """The files with a ``.tra`` file's name, then perhaps digits or a dotted part, and `ending`."""
    if not (parts := _name_parts(model, r"\.tra(\.gz)?")):
        return []

    def is_anothers(path: pathlib.Path) -> bool:  # As robot1.lab is, beside robot1.tra.
        dots = (dot.start() for dot in re.finditer(r"\.", path.name))
        stems = (path.name[:dot] for dot in dots if dot > len(parts[1]))
        return any(path.with_name(stem + parts[2]).exists() for stem in stems)

    found = _beside(model, rf"{re.escape(parts[1])}(\d*|\..*){ending}")
    return [path for path in found if not is_anothers(path)]


def labels_beside(model: Any) -> pathlib.Path | None:
    found = _beside_model(model, r"\.lab(\.gz)?")
    if len(found) > 1:
        raise InputError(
            f"both {found[0].name} and {found[1].name} go with {model}; give labels=", "BAD_OPTION"
        )
    return found[0] if found else None


def nearby_rewards(model: Any, named: list[Any]) -> list[pathlib.Path]:
    """The ``nearby_files`` of ``CreateModelRequest``, where these reward files are `named`."""
    if len(named) > 1:
        return []
    parts = _name_parts(named[0], _REWARDS) if named else None
    own = _beside(named[0], re.escape(parts[1]) + _REWARDS) if parts else []
    return _beside_model(model, _REWARDS) + own
