"""Ways to use a model other than calling it on one input again and again."""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import onnx
import onnx.parser

import decant
from benchmarks.comparison import Comparison, Row, compare
from benchmarks.inference import steady_times
from benchmarks.runtimes import IN_F32, Run, run_all
from benchmarks.timing import seconds, take_turns
from tools.rivals import F32, onnxruntime, openvino
from tools.zoo import inputs
from tools.zoo.catalog import MODELS

Cases = list[inputs.Inputs]

PROMPT_TOKENS = 16
NEW_TOKENS = 32
QUEUED_IMAGES = 24
TINY_CALLS = 1000
TINY_MODEL = """
<ir_version: 8, opset_import: ["": 17]>
tiny (float[1, 4] x) => (float[1, 2] y) <float[4, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float b = {1}> {
  product = MatMul(x, w)
  sum = Add(product, b)
  y = Relu(sum)
}
"""


def load_all(path: Path) -> dict[str, Run]:
    return {who: load(path) for who, load in IN_F32.items()}


def time_each(path: Path, work: Callable[[Run], None], rounds: int) -> dict[str, float]:
    trials = {who: partial(seconds, partial(work, run)) for who, run in load_all(path).items()}
    return take_turns(trials, rounds)


def decode(run: Run) -> None:
    """Greedy decoding. The model takes and returns its keys and values."""
    step = inputs.gpt2_step(1, PROMPT_TOKENS, past=0)
    slots = [name for name in step if name.startswith("past.")]
    for length in range(PROMPT_TOKENS + 1, PROMPT_TOKENS + 1 + NEW_TOKENS):
        outputs = run(step)
        step = {name: outputs[index] for index, name in enumerate(slots, 1)}
        step["input_ids"] = outputs[0][:, -1:].argmax(-1)
        step["attention_mask"] = np.ones((1, length), np.int64)


def decoding(rounds: int) -> Row:
    times = time_each(MODELS["distilgpt2"].fetch(), decode, rounds)
    return Row(f"distilgpt2, {NEW_TOKENS} tokens after {PROMPT_TOKENS}", times)


def new_lengths(rounds: int) -> Row:
    lengths = np.random.default_rng(0).permutation(np.arange(4, 132, 2))
    cases = [inputs.sentence_batch(1, length) for length in lengths]
    times = time_each(MODELS["minilm"].fetch(), partial(run_all, cases=cases), rounds)
    return Row(f"minilm, {len(cases)} lengths in turn", times)


def text_batch(rounds: int) -> Row:
    runs = load_all(MODELS["minilm"].fetch())
    return Row("minilm, batch 16", steady_times(runs, inputs.sentence_batch(16, 128), rounds))


def image_batch(folder: Path, rounds: int) -> Row:
    model = onnx.load(MODELS["resnet50"].fetch())
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_value = 16
    onnx.save(model, folder / "batch.onnx")
    images = {"image": inputs.noise(16, 3, 224, 224)}
    return Row("resnet50, batch 16", steady_times(load_all(folder / "batch.onnx"), images, rounds))


def call_overhead(folder: Path, rounds: int) -> Row:
    onnx.save(onnx.parser.parse_model(TINY_MODEL), folder / "tiny.onnx")
    calls = partial(run_all, cases=[{"x": inputs.noise(1, 4)}] * TINY_CALLS)
    return Row(f"three nodes, {TINY_CALLS} calls", time_each(folder / "tiny.onnx", calls, rounds))


def through_queue(
    runtime: ModuleType, path: Path, config: dict[str, str]
) -> Callable[[Cases], None]:
    compiled = runtime.Core().compile_model(
        path, "CPU", config | {"PERFORMANCE_HINT": "THROUGHPUT"}
    )
    queue = runtime.AsyncInferQueue(compiled)

    def run(cases: Cases) -> None:
        for case in cases:
            queue.start_async(case)
        queue.wait_all()

    return run


def through_threads(path: Path) -> Callable[[Cases], object]:
    """ONNX Runtime has no queue, so a thread per core calls one single-threaded session."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    run = partial(onnxruntime.InferenceSession(path, options).run, None)
    threads = ThreadPoolExecutor(os.cpu_count())
    return lambda cases: list(threads.map(run, cases))


def throughput(rounds: int) -> Row:
    path, cases = MODELS["resnet50"].fetch(), inputs.images() * QUEUED_IMAGES
    queues = (
        through_queue(decant, path, {}),
        through_queue(openvino, path, F32),
        through_threads(path),
    )
    trials = {
        who: partial(seconds, partial(queue, cases))
        for who, queue in zip(IN_F32, queues, strict=True)
    }
    return Row(f"resnet50, {QUEUED_IMAGES} queued requests", take_turns(trials, rounds))


def rows(rounds: int) -> Iterator[Row]:
    yield decoding(rounds)
    yield new_lengths(rounds)
    yield throughput(rounds)
    yield text_batch(rounds)
    with tempfile.TemporaryDirectory() as folder:
        yield image_batch(Path(folder), rounds)
        yield call_overhead(Path(folder), rounds)


def report(rounds: int) -> Comparison:
    return compare("Other workloads, f32", rows(rounds))
