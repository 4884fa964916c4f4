"""CPU time and memory. Run with one BLAS thread, as `run.py` arranges."""

import os
import re
import resource
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path


def measure_cpu_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the minimum CPU time per call over `repeat_count` runs of at least 0.1 s, summed over threads."""
    min_seconds = float("inf")
    for _ in range(repeat_count):
        start, call_count = time.process_time(), 0
        while not call_count or time.process_time() - start < 0.1:
            function()
            call_count += 1
        min_seconds = min(min_seconds, (time.process_time() - start) / call_count)
    return min_seconds


def measure_command_seconds(command: list[str], working_directory: Path | None = None) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True, cwd=working_directory)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_peer_seconds(program: str, script: str, data_directory: Path) -> dict[str, float]:
    """Return the times that `script` prints for `data_directory`, or no times if `program` is not installed."""
    if not shutil.which(program):
        return {}
    command = [program, Path(__file__).with_name(script), data_directory]
    # The peer's Python must not import QGIS's libraries.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    output = subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout
    return {line.split()[1]: float(line.split()[2]) for line in output.splitlines() if line.startswith("time")}


def print_comparison(title: str, seconds: float, peer_seconds: float | None) -> None:
    print_row(title, seconds, *((peer_seconds, peer_seconds / seconds) if peer_seconds else ("absent", "")))


def read_memory_mb(field_name: str) -> float:
    """This process's current (VmRSS) or peak (VmHWM) memory. Linux only."""
    return int(re.search(rf"{field_name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
