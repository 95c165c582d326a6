"""Decide a job's device inside the job, and share a machine's GPUs out among local jobs."""

import os
import re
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
    is_on_slurm = sharing == "allotted" and "SLURM_JOB_ID" in os.environ
    is_required = configured == "cuda" and stage in GPU_STAGES
    # A node may show its cards to a job that Slurm gave none.
    if is_on_slurm and _VISIBLE not in os.environ and not is_required:
        return "cpu"
    cards, problem = _start_cuda(sharing)
    if problem is None:
        return "cuda"
    if (is_on_slurm and os.environ.get(_VISIBLE)) or (cards and sharing == "alone"):
        raise UserError(
            f"This job was given a GPU, but CUDA cannot start: {problem} Install a torch that "
            "suits the driver, or ask for no GPU."
        )
    if is_required:
        raise UserError(
            f"device is cuda, but torch finds no GPU here: {problem} Set device to auto or cpu, or "
            "check that torch suits the driver and, on a cluster, that request_gpu is not false."
        )
    if cards:
        print(f"Using the CPU, as CUDA cannot start: {problem}", flush=True)
    return "cpu"


def is_out_of_gpu_memory(error: BaseException | None) -> bool:
    """By its words, which cuBLAS's and cuDNN's failures have too, and without importing torch."""
    return bool(re.search("CUDA (error: )?out of memory|_STATUS_ALLOC_FAILED", str(error)))


def describe_gpu() -> dict[str, str]:
    """For the record of a run on a GPU."""
    import torch

    return {"gpu": torch.cuda.get_device_name(), "cuda": str(torch.version.cuda)}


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
def _start_cuda(sharing: str) -> tuple[int, str | None]:
    """How many cards there are, and why none can be used."""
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
    try:
        _use_a_card()
    except (AssertionError, RuntimeError) as error:  # The first is for a build without CUDA.
        return found, str(error).strip().splitlines()[0].rstrip(".") + "."
    return found, None


def _use_a_card() -> None:
    """A kernel, since a card that torch was not built for fails only then."""
    import torch

    torch.ones(1, device="cuda").item()
