"""Running several inferences of one model at a time."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from decant._core import Error
from decant.runtime import CompiledModel, InferRequest


class QueuedRequest(InferRequest):
    """A request that keeps the user's data of its latest inference."""

    userdata: Any = None


def _snapshot(inputs: Any) -> Any:
    if hasattr(inputs, "items"):
        return {key: _snapshot(value) for key, value in inputs.items()}
    if isinstance(inputs, list | tuple):
        return [_snapshot(value) for value in inputs]
    return np.array(inputs, order="C") if hasattr(inputs, "__array__") else inputs


class AsyncInferQueue:
    """A pool of requests, each of which runs on a thread of its own.

    `jobs=0` takes the model's `OPTIMAL_NUMBER_OF_INFER_REQUESTS`. For the most inferences per
    second, compile the model with `{"PERFORMANCE_HINT": "THROUGHPUT"}`.
    """

    def __init__(self, model: CompiledModel, jobs: int = 0) -> None:
        if jobs < 0:
            raise Error(f"jobs must be 0 or more, found {jobs}")
        count = jobs or int(model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))
        self._requests = [QueuedRequest(model) for _ in range(count)]
        self._idle = list(self._requests)
        self._changed = threading.Condition()
        self._failures: queue.SimpleQueue[BaseException] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(count, "decant")
        self._callback: Callable[[QueuedRequest, Any], object] | None = None

    def set_callback(self, callback: Callable[[QueuedRequest, Any], object]) -> None:
        """`callback(request, userdata)` follows each inference, on that request's thread."""
        self._callback = callback

    def start_async(
        self, inputs: Any = (), userdata: Any = None, share_inputs: bool = False
    ) -> None:
        """Waits for an idle request, and starts it. Unless shared, the inputs are copied first."""
        self._raise_failure()
        own_inputs = inputs if share_inputs else _snapshot(inputs)
        with self._changed:
            self._changed.wait_for(self.is_ready)
            request = self._idle.pop(0)
        self._threads.submit(self._run, request, own_inputs, userdata)

    def wait_all(self) -> None:
        """Waits for every inference and callback, and raises the first error among them."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._idle) == len(self))
        self._raise_failure()

    def is_ready(self) -> bool:
        """Whether `start_async` would start at once."""
        return bool(self._idle)

    def __len__(self) -> int:
        return len(self._requests)

    def __getitem__(self, index: int) -> QueuedRequest:
        return self._requests[index]

    def __iter__(self) -> Iterator[QueuedRequest]:
        return iter(self._requests)

    def _run(self, request: QueuedRequest, inputs: Any, userdata: Any) -> None:
        try:
            request.userdata = userdata
            request.infer(inputs)
            if self._callback:
                self._callback(request, userdata)
        except BaseException as failure:
            self._failures.put(failure)
        finally:
            with self._changed:
                self._idle.append(request)
                self._changed.notify_all()

    def _raise_failure(self) -> None:
        if not self._failures.empty():
            raise self._failures.get()
