"""The clock, and the machine that it runs on."""

import platform
import time
from collections.abc import Callable
from pathlib import Path

import torch


def seconds(work: Callable[[], object], device: str) -> float:
    """On the CPU, this process's own time. On a GPU, the time until it has finished."""
    if device == "cpu":
        started = time.process_time()
        work()
        return time.process_time() - started
    torch.cuda.synchronize()
    started = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - started


def product_rate(device: str) -> float:
    """Operations per second in a large float32 matrix product."""
    side = 1024 if device == "cpu" else 8192
    matrix, result = torch.randn(2, side, side, device=device)
    times = (seconds(lambda: torch.mm(matrix, matrix, out=result), device) for _ in range(10))
    return 2 * side**3 / min(times)


def hardware(device: str) -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = f"one core of {names[0] if names else platform.processor() or platform.machine()}"
    gpu = "" if device == "cpu" else f"{torch.cuda.get_device_name()} and "
    return f"{gpu}{cpu}, torch {torch.__version__}"
