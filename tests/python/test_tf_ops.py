"""Each of TensorFlow's ops gives TensorFlow's answer."""

import numpy as np
import pytest

import decant
from cases import assert_same
from runners import RUNNERS, on_device
from tf_cases import CASES, CONTROL_FLOW, X, case
from tools.tensorflow import frozen, tf

# Those of TensorFlow 1's control flow, of variables and of strings have tests of their own.
TESTED_APART = """Const Placeholder Enter Exit LoopCond Merge NextIteration Switch
    TensorArrayGatherV3
    TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3 TensorArrayV3 TensorArrayWriteV3
    ReadVariableOp ResourceGather VarHandleOp Variable VariableShape VariableV2 StringJoin"""


def ops_in(graph):
    bodies = (node for function in graph.library.function for node in function.node_def)
    return {node.op for node in (*graph.node, *bodies)}


def check_every_way(path, inputs, expected):
    for runner in RUNNERS.values():
        assert_same(runner(path, inputs), expected)


def test_every_op_has_a_case():
    supported = {name for format, name, _ in decant._core.supported_ops() if format == "TensorFlow"}
    assert supported == {name.split("-")[0] for name in CASES} | set(TESTED_APART.split())


@pytest.mark.parametrize("name", CASES)
def test_op(name, tmp_path):
    traced = CASES[name].traced()
    outputs = [output.op.name for output in traced.outputs]
    graph = tf.compat.v1.graph_util.extract_sub_graph(traced.graph.as_graph_def(), outputs)
    assert name.split("-")[0] in ops_in(graph)
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    check_every_way(tmp_path / "graph.pb", CASES[name].inputs, CASES[name].expected())


def nested_flow(x, flip):
    def step(i, y):
        inner = tf.cond(i > 0, lambda: tf.cond(flip, lambda: -y, lambda: y + 1), lambda: x * y)
        return i + 1, tf.while_loop(lambda z: tf.norm(z) > 2, lambda z: [z / 2], [inner])[0]

    return tf.cond(
        flip, lambda: tf.while_loop(lambda i, _: i < 3, step, [0, x])[1], lambda: x * 0 + 1
    )


LOWERED = {
    **{name: CONTROL_FLOW[name] for name in ("If", "StatelessIf", "While", "TensorListStack")},
    "nested": case(nested_flow, X, True),
    "nested, the other way": case(nested_flow, X, False),
}


@pytest.mark.parametrize("name", LOWERED)
def test_control_flow_after_freezing(name, tmp_path):
    serialized = frozen(LOWERED[name].traced())
    assert {"Switch", "Merge"} <= ops_in(tf.compat.v1.GraphDef.FromString(serialized))
    (tmp_path / "graph.pb").write_bytes(serialized)
    check_every_way(tmp_path / "graph.pb", LOWERED[name].inputs, LOWERED[name].expected())


def test_tensor_arrays_of_tensorflow_1(tmp_path):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, v1.Session() as session:
            x = v1.placeholder(tf.float32, [None, 4])
            rows = tf.TensorArray(tf.float32, tf.shape(x)[0])
            size = tf.raw_ops.TensorArraySizeV3(handle=rows.handle, flow_in=rows.flow)
            y = tf.tile(tf.scan(lambda total, row: tf.tanh(total + row), x), [size, 1], "y")
            expected = session.run(y, {x: X})
    finally:
        v1.enable_control_flow_v2()
    needed = v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"])
    assert {op for op in TESTED_APART.split() if "Array" in op} <= ops_in(needed)
    (tmp_path / "graph.pb").write_bytes(needed.SerializeToString())
    check_every_way(tmp_path / "graph.pb", [X], [expected])


def test_a_list_that_a_loop_fills_in_order_is_not_copied_at_each_step(tmp_path):
    (tmp_path / "graph.pb").write_bytes(frozen(CASES["TensorListGetItem"].traced()))
    decant.save_model(decant.convert_model(tmp_path / "graph.pb"), tmp_path / "graph.xml")
    assert "Scatter" not in (tmp_path / "graph.xml").read_text()


@pytest.mark.parametrize("dtype", [str, bytes])
def test_strings(dtype, tmp_path):
    def greet(names):
        return tf.strings.join(["hé", tf.gather(names, [1, 0]) + "!"], " "), names == "bo"

    function = tf.function(greet, autograph=False).get_concrete_function(
        tf.TensorSpec([2], tf.string)
    )
    (tmp_path / "graph.pb").write_bytes(frozen(function))
    text, matches = on_device("CPU", tmp_path / "graph.pb", [np.array(["al", "bo"], dtype)])
    assert (text.tolist(), matches.tolist()) == (["hé bo!", "hé al!"], [False, True])
