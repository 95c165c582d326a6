"""Decide a job's device inside the job, and share a machine's GPUs out among local jobs."""

import os
import socket
import time
from functools import cache
from pathlib import Path

from biaslab._errors import UserError
from biaslab.pipeline.lock import take
from biaslab.pipeline.paths import STATE
from biaslab.pipeline.stages import GPU_STAGES

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def resolve_device(configured: str | None, stage: str, sharing: str = "shared") -> str:
    """`sharing` is `shared`, `alone`, or `allotted` where a scheduler has chosen the GPU."""
    if configured in (None, "cpu"):
        return "cpu"
    must_have_gpu = configured == "cuda" and stage in GPU_STAGES
    # A node may show its cards to a job that Slurm gave none.
    was_given_none = sharing == "allotted" and "SLURM_JOB_ID" in os.environ
    was_given_none &= _VISIBLE not in os.environ
    if (must_have_gpu or not was_given_none) and _has_gpu(sharing):
        return "cuda"
    if must_have_gpu:
        raise UserError(
            "device is cuda, but torch finds no GPU here. Set device to auto or cpu, or check "
            "that torch is a CUDA build and, on a cluster, that request_gpu is not false."
        )
    return "cpu"


def claim(cards: list[str], alone: bool) -> str:
    """The card with the fewest jobs, which is this process's until it ends. It waits for one."""
    folder = STATE / "gpus" / socket.gethostname()
    if (card := _first_free_seat(folder, cards, alone)) is None:
        print("Waiting for a free GPU.", flush=True)
    while card is None:
        time.sleep(1)
        card = _first_free_seat(folder, cards, alone)
    return card


def _first_free_seat(folder: Path, cards: list[str], alone: bool) -> str | None:
    """Jobs that share take seat 0 of every card, then seat 1, and so on."""
    seat, has_room = 0, True
    while has_room:
        has_room = False
        for card in cards:
            name = card.replace("/", "-")
            if (held := take(folder / name, shared=not alone)) is not None:
                if alone or take(folder / f"{name}.{seat}") is not None:
                    return card
                os.close(held)
                has_room = True
        seat += 1
    return None


@cache
def _has_gpu(sharing: str) -> bool:
    import torch

    # Counting does not start CUDA, so the other cards can still be hidden from every thread.
    found = torch.cuda.device_count()
    if found and sharing != "allotted":
        cards = os.environ[_VISIBLE].split(",") if _VISIBLE in os.environ else range(found)
        names = [str(card).strip() for card in cards][:found]
        os.environ[_VISIBLE] = card = claim(names, sharing == "alone")
        print(f"Using GPU {card}.", flush=True)
        if torch.cuda.device_count() > 1:  # CUDA had started, as it does without NVML.
            torch.cuda.set_device(names.index(card))
    return bool(found) and torch.cuda.is_available()
