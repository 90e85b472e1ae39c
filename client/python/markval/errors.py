"""What can go wrong."""


class MarkvalError(Exception):
    """A failed call.

    Attributes:
        reason: A word that programs can rely on. Bad input has ``BAD_OPTION``, ``BAD_NAME``,
            ``BAD_FILE``, ``BAD_MODEL``, ``BAD_POLICY``, ``BAD_BATCH``, ``IMPOSSIBLE_OBSERVATION``,
            ``NEEDS_MINIMIZE`` or ``OUT_OF_ORDER``. Others are ``NOT_FOUND``, ``ALREADY_EXISTS``,
            ``NO_ANSWER``, ``OVER_LIMIT``, ``NO_TOKEN``, ``FORBIDDEN``, ``STORAGE_FAILED``,
            ``RANKS_FAILED`` and ``DAMAGED``. Where the server gave none, it is the gRPC code, such
            as ``UNAVAILABLE``.
        row: The index of the row at fault, if one is.
        applied: After a bad row in ``Session.send``, how many rows of that call were applied.
    """

    def __init__(
        self, message: str, reason: str = "", row: int | None = None, applied: int | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.row = row
        self.applied = applied
        self.sequence: int | None = None  # Of a stream, the number of the last batch applied.


class InputError(MarkvalError, ValueError):
    """An argument, array or file was refused."""


class ImpossibleObservationError(InputError):
    """The belief rules an observation out. The belief is as it was."""


class UnavailableError(MarkvalError, ConnectionError):
    """The server is away, or cannot write to its disk. A session keeps what it has yet to send."""


class NotFoundError(MarkvalError, LookupError):
    """No resource has that name."""


class NotConvergedWarning(UserWarning):
    """A solve stopped short of its tolerance. Its error bound still holds."""


class EstimateWarning(UserWarning):
    """What a session has learned cannot be trusted: it diverged, or has no data for the answer."""
