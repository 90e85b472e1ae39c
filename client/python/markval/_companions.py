"""The files of labels and rewards that lie beside a model checker's ``.tra`` file."""

import os
import pathlib
from typing import Any

from markval import _wire_pb2 as wire
from markval._connection import Connection
from markval.errors import MarkvalError


def find(
    connection: Connection, model: Any, rewards: list[Any], has_labels: bool
) -> tuple[pathlib.Path | None, list[pathlib.Path]]:
    """The file of labels and the reward files to send, beside those that the user has named."""
    named = rewards[0] if len(rewards) == 1 else None
    request = wire.FindCompanionsRequest(
        model=_neighbours(model, b".tra"), rewards=_neighbours(named, b"rew"), has_labels=has_labels
    )
    if not request.model.folder and not request.rewards.folder:
        return None, []
    found = connection.call("ModelService/FindCompanions", request, wire.FindCompanionsResponse)

    def beside(path: Any, offered: wire.Neighbours, name: bytes) -> pathlib.Path:
        if name not in offered.folder:
            raise MarkvalError("the server asks for a file that it was not offered", "INTERNAL")
        return pathlib.Path(path).with_name(os.fsdecode(name))

    nearby = {name: beside(model, request.model, name) for name in found.beside_model}
    nearby |= {name: beside(named, request.rewards, name) for name in found.beside_rewards}
    labels = beside(model, request.model, found.labels) if found.labels else None
    return labels, list(nearby.values()) if len(rewards) < 2 else []


def _neighbours(path: Any, mark: bytes) -> wire.Neighbours:
    """Only a model checker's files have companions, so no other file's neighbours are told."""
    folder, name = os.path.split(os.fsencode(path if isinstance(path, str | os.PathLike) else ""))
    if mark not in name:
        return wire.Neighbours()
    others = (it for it in os.listdir(folder or b".") if it.startswith(name.partition(b".")[0]))
    return wire.Neighbours(name=name, folder=sorted(others))
