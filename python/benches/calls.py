"""Times the module's calls on bytes in memory beside a subprocess. `cargo bench-all python` runs it.

Usage: calls.py SMALL_CODE_OBJECT LARGE_LIBRARY
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gfxbin

GOAL = 50
LEAST_SECONDS = 1.0
LEAST_RUNS = 3


def median(call: Callable[[], object]) -> float:
    """The median time of `call` in seconds, once it is warm."""
    call()
    times: list[float] = []
    total = 0.0
    while total < LEAST_SECONDS or len(times) < LEAST_RUNS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return statistics.median(times)


def main(small: Path, large: Path) -> None:
    peer = median(partial(subprocess.run, ["llvm-readelf-22", "--notes", small], capture_output=True, check=True))
    print(f"\n| Python call | Small, in memory | Speed-up over `llvm-readelf --notes` | {large.name} |")
    print("|---|--:|--:|--:|")
    calls: list[Callable[[bytes | Path], object]] = [gfxbin.list, gfxbin.kernels, gfxbin.inspect, gfxbin.validate]
    for call in calls:
        ours = median(partial(call, small.read_bytes()))
        if peer / ours < GOAL:
            print(f"{call.__name__} is below the goal of {GOAL}x", file=sys.stderr)
        on_large = median(partial(call, large))
        print(f"| `{call.__name__}` | {ours * 1000:.2f} ms | {peer / ours:.0f}x | {on_large * 1000:.0f} ms |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
