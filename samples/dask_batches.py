"""Runs a model of one input over the rows of an array, in batches, on a local Dask cluster.

python dask_batches.py model.onnx rows.npy results.npy
"""

import sys
from typing import Any

import numpy as np
from distributed import Client, LocalCluster, Worker, WorkerPlugin, get_worker
from numpy.typing import NDArray

import decant

BATCH_SIZE = 32


class Runner(WorkerPlugin):
    """Travels to each worker as a pickle, and compiles the model there once."""

    name = "decant"

    def __init__(self, model: decant.Model) -> None:
        self.model = model

    def setup(self, worker: Worker) -> None:
        self.compiled = decant.compile_model(self.model, "CPU", {"INFERENCE_NUM_THREADS": 1})


def infer(batch: NDArray[Any]) -> Any:
    runner = get_worker().plugins[Runner.name]
    assert isinstance(runner, Runner)
    return runner.compiled(batch)[0]


def local_cluster() -> LocalCluster:
    """Whoever reaches a Dask port can run code, so all of them are bound to loopback."""
    return LocalCluster(
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        n_workers=2,
        threads_per_worker=1,
    )


def main(arguments: list[str]) -> None:
    if len(arguments) != 3:
        sys.exit(__doc__)
    model_path, rows_path, results_path = arguments
    model = decant.convert_model(model_path, batch=-1)
    rows = np.load(rows_path)
    batches = np.split(rows, range(BATCH_SIZE, len(rows), BATCH_SIZE))
    with local_cluster() as cluster, Client(cluster) as client:
        client.register_plugin(Runner(model))
        results = client.gather(client.map(infer, client.scatter(batches, hash=False)))
    np.save(results_path, np.concatenate(results))


if __name__ == "__main__":
    main(sys.argv[1:])
