import threading

import numpy as np
import onnx
import onnx.parser
import pytest

import decant

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
square (float[n, 3] x) => (float[n, 3] y) { y = Mul(x, x) }
"""


@pytest.fixture
def path(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "square.onnx")
    return tmp_path / "square.onnx"


def test_each_result_meets_its_userdata_though_the_input_is_reused(path):
    queue = decant.AsyncInferQueue(decant.compile_model(path), 3)
    results = {}
    queue.set_callback(lambda request, number: results.update({number: request.results["y"]}))
    reused = np.zeros((500, 3), np.float32)
    for number in range(200):
        reused[:] = number
        queue.start_async({"x": reused}, number)
    queue.wait_all()
    assert {number: set(y.flat) for number, y in results.items()} == {
        number: {number**2} for number in range(200)
    }


def test_requests_run_at_once(path):
    queue = decant.AsyncInferQueue(decant.compile_model(path), 2)
    meeting = threading.Barrier(3, timeout=600)
    queue.set_callback(lambda *_: meeting.wait())
    for number in (2, 3):
        queue.start_async(np.full((1, 3), number, np.float32))
    assert not queue.is_ready()
    meeting.wait()
    queue.wait_all()
    assert [request.results[0][0, 0] for request in queue] == [4, 9]


def test_the_hint_sets_the_number_of_requests(path):
    for hint, count in (("LATENCY", 1), ("THROUGHPUT", 3)):
        config = {"PERFORMANCE_HINT": hint, "INFERENCE_NUM_THREADS": 3}
        assert len(decant.AsyncInferQueue(decant.compile_model(path, "CPU", config))) == count


def test_errors_reach_the_caller_and_leave_the_queue_usable(path):
    queue = decant.AsyncInferQueue(decant.compile_model(path))
    queue.start_async(np.zeros((1, 4), np.float32))
    with pytest.raises(decant.Error, match="expected the shape"):
        queue.wait_all()
    queue.set_callback(lambda *_: 1 / 0)
    queue.start_async(np.ones((1, 3), np.float32))
    with pytest.raises(ZeroDivisionError):
        queue.wait_all()
    assert queue[0].results[0].tolist() == [[1, 1, 1]]
