"""Where a network trains, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kanphys.errors import InputError


def device_named(name: str) -> torch.device:
    """`auto` takes a GPU when there is one."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU and a CUDA build of torch, and there is none. Use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Let torch use `count` threads, and give the caller's setting back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
