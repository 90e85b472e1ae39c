"""Files and data frames, as the pieces that the server reads."""

import contextlib
import functools
import os
import pathlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from markval import _display
from markval._frames import frame_chunks, frame_of, is_frame
from markval.errors import InputError

Path = str | os.PathLike[str]
_PIECE = 1 << 20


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
