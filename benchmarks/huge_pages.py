"""A second process, in which torch gives every large tensor huge pages.

That helps some peers and slows others. The process builds the same cases in step with the first
one, and times its fastest peer whenever that peer's turn comes.
"""

import multiprocessing
import os
from collections.abc import Iterator
from multiprocessing.connection import Connection
from unittest.mock import patch

from .groups import cases_of
from .method import Turn, time_one_turn


def _serve(groups: list[str], pipe: Connection) -> None:
    for _, case in cases_of(groups):
        seconds = {name: time_one_turn(work) for name, work in case.peers.items()}
        fastest = sorted(seconds, key=seconds.__getitem__)[:1]
        pipe.send(fastest)
        while pipe.recv():
            pipe.send(time_one_turn(case.peers[fastest[0]]))


def peers_with_huge_pages(groups: list[str]) -> Iterator[dict[str, Turn]]:
    """For each case, a way to let that peer take a turn."""
    context = multiprocessing.get_context("spawn")
    pipe, other_end = context.Pipe()
    process = context.Process(target=_serve, args=(groups, other_end), daemon=True)
    with patch.dict(os.environ, THP_MEM_ALLOC_ENABLE="1"):
        process.start()
    other_end.close()

    def turn() -> float:
        pipe.send(True)
        return pipe.recv()

    try:
        while True:
            yield dict.fromkeys(pipe.recv(), turn)
            pipe.send(False)
    finally:
        process.terminate()
