"""Time one contender in a process of its own. Memory is read from Linux's /proc."""

import json
import math
import os
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from bench.case import Case, Contender

# A call repeats until it has run this long, and its best time counts.
REPEAT_SECONDS = 0.7


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory during the first call, beyond what was resident before it."""
    quality: str
    threads: int


def cases(family: str) -> list[Case]:
    return import_module(f"bench.speed.{family}").CASES


def contenders(case: Case) -> dict[str, Contender]:
    return {"covey": case.covey, **({"NumPy": case.numpy} if case.numpy else {}), **case.peers}


def with_threads(threads: int) -> dict[str, str]:
    variables = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    return os.environ | dict.fromkeys(variables, str(threads))


def measure(
    family: str, case: Case, contender: str, data_file: Path, threads: int, timeout: float
) -> Measurement | str:
    """The measurement, or why there is none."""
    try:
        child = subprocess.run(
            [sys.executable, "-m", "bench.measure", family, case.name, contender, data_file],
            env=with_threads(threads),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return f"over {timeout:.0f} s"
    if child.returncode != 0:
        error = (child.stderr.strip() or f"exit code {child.returncode}").splitlines()[-1]
        return f"missing ({error})" if "ModuleNotFoundError" in error else f"failed ({error})"
    return Measurement(*json.loads(data_file.with_suffix(".json").read_text()), threads)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def resident_megabytes(field: str = "VmRSS") -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def time_once(call: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the seconds, and the peak megabytes beyond those resident before."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_megabytes()
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start, resident_megabytes("VmHWM") - before


def best_time(call: Callable[[], Any], seconds: float) -> float:
    """The shortest of the calls that start within `seconds`."""
    best, start = math.inf, time.perf_counter()
    while (now := time.perf_counter()) - start < seconds:
        call()
        best = min(best, time.perf_counter() - now)
    return best


def _run(family: str, case_name: str, contender: str, data_file: str) -> None:
    case = next(case for case in cases(family) if case.name == case_name)
    with open(data_file, "rb") as file:
        data = pickle.load(file)
    call = contenders(case)[contender](data)
    result, first, peak = time_once(call)
    best = min(first, best_time(call, REPEAT_SECONDS - first))
    report = [best, peak, case.quality(data, result)]
    Path(data_file).with_suffix(".json").write_text(json.dumps(report))


if __name__ == "__main__":
    _run(*sys.argv[1:])
