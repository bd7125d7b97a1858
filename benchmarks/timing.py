"""Fair timing on a machine whose clock drifts: contestants take turns, and medians are compared."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

# Thread pools spin for a while after their last task, on cores that the next contestant needs.
SETTLE_SECONDS = 0.05


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def wait_until_idle() -> None:
    """Returns once this process's threads have stopped spinning."""
    while True:
        busy_before = time.process_time()
        time.sleep(SETTLE_SECONDS)
        if time.process_time() - busy_before < SETTLE_SECONDS / 10:
            return


def take_turns(trials: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contestant's median over the rounds. A trial returns the seconds that it measured."""
    samples: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            wait_until_idle()
            samples[name].append(trial())
    return {name: statistics.median(values) for name, values in samples.items()}


def steady_seconds(work: Callable[[], object], burst_seconds: float = 0.15) -> float:
    """The median of a burst of calls, after one that wakes the threads and fills the caches."""
    work()
    samples = [seconds(work) for _ in range(3)]
    while sum(samples) < burst_seconds:
        samples.append(seconds(work))
    return statistics.median(samples)


def in_new_process(measure: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def milliseconds(duration: float) -> str:
    return f"{duration * 1000:.{2 if duration < 0.01 else 1}f}"
