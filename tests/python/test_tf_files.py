"""The forms in which TensorFlow stores a model, and what is wrong with some files."""

import re
import subprocess

import numpy as np
import pytest
from google.protobuf import text_format

import decant
from cases import assert_same, f32, noise
from runners import on_device
from tools.tensorflow import frozen, tf

v1 = tf.compat.v1
X = noise(2, 3)


def traced(function, *shape):
    return tf.function(function, autograph=False).get_concrete_function(
        tf.TensorSpec(shape, name="x")
    )


def constant_graph(dtype, shape, **fields):
    graph = v1.GraphDef()
    tensor = graph.node.add(name="c", op="Const").attr["value"].tensor
    tensor.MergeFrom(
        type(tensor)(
            dtype=dtype.as_datatype_enum, tensor_shape=tf.TensorShape(shape).as_proto(), **fields
        )
    )
    graph.node.add(name="y", op="Identity", input=["c"])
    return graph, tf.make_ndarray(tensor)


@pytest.mark.parametrize("size", [2, 5, 3000])
@pytest.mark.parametrize(
    ("dtype", "fields"),
    [
        (tf.float32, {"float_val": [1.5, -2]}),
        (tf.float32, {}),
        (tf.float64, {"double_val": [1e300]}),
        (tf.float16, {"half_val": [0x3C00, 0xC100]}),
        (tf.int8, {"int_val": [-128, 7]}),
        (tf.uint16, {"int_val": [65535]}),
        (tf.int64, {"int64_val": [2**60 + 1, -1]}),
        (tf.uint32, {"uint32_val": [2**32 - 1]}),
        (tf.uint64, {"uint64_val": [2**64 - 1]}),
        (tf.bool, {"bool_val": [False, True]}),
    ],
)
def test_the_last_of_a_typed_field_repeats(dtype, fields, size, tmp_path):
    graph, expected = constant_graph(dtype, [size], **fields)
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    assert_same(on_device("CPU", tmp_path / "graph.pb", []), [expected], tolerance=0)


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: ("# A comment\n" + text).encode("utf-8-sig"),
        lambda text: ("\n" + text).replace("\n", "\r\n").encode(),
    ],
    ids=["plain", "with a BOM and a comment", "with CRLF"],
)
def test_text_graph(encode, tmp_path):
    function = traced(lambda x: tf.nn.softmax(x @ noise(3, 900)), None, 3)
    text = text_format.MessageToString(function.graph.as_graph_def(add_shapes=True))
    (tmp_path / "graph").write_bytes(encode(text))
    model = decant.convert_model(tmp_path / "graph", input_model_is_text=True)
    assert_same([decant.compile_model(model)(X)[0]], [function(X).numpy()])


class Scorer(tf.Module):
    def __init__(self):
        self.table = tf.Variable(noise(5, 3))
        self.scale = tf.Variable(f32([1, 2, 3]))
        self.calls = tf.Variable(0.0)

    def score(self, x, ids):
        rows = tf.gather(self.table, ids)
        count = tf.raw_ops.VariableShape(input=self.table.handle)[0]
        total = tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y * self.scale), [0, x])[
            1
        ]
        return {"total": total, "rows": rows}

    def counted(self, x):
        self.calls.assign_add(1)
        return x * self.calls


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    module, folder = Scorer(), tmp_path_factory.mktemp("scorer")
    x, ids = tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int32)
    signatures = {
        "serving_default": tf.function(module.score, autograph=False).get_concrete_function(x, ids),
        "scaled": traced(lambda x: x * module.scale, 2, 3),
        "counted": traced(module.counted, 2, 3),
    }
    tf.saved_model.save(module, folder, signatures)
    return module, folder


@pytest.mark.parametrize("entry", [".", "saved_model.pb"])
def test_saved_model(scorer, entry):
    module, folder = scorer
    inputs = {"x": X, "ids": np.int32([4, 0])}
    compiled = decant.compile_model(folder / entry)
    assert [port.any_name for port in compiled.inputs] == ["ids", "x"]
    for name, expected in module.score(**inputs).items():
        assert_same([compiled(inputs)[name]], [expected.numpy()])


def test_signatures(scorer):
    _, folder = scorer
    compiled = decant.compile_model(decant.convert_model(folder, signature="scaled"))
    assert_same([compiled(X)[0]], [X * f32([1, 2, 3])])
    with pytest.raises(decant.Error, match="counted, scaled, serving_default"):
        decant.convert_model(folder, signature="other")
    with pytest.raises(decant.Error, match="AssignAddVariableOp: 1 node"):
        decant.convert_model(folder, signature="counted")


def test_tags_and_variables_of_tensorflow_1(tmp_path):
    builder = v1.saved_model.Builder(str(tmp_path))
    for tags, factor in (["serve"], 1), (["serve", "fast"], 2):
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [None, 3])
            y = x @ v1.Variable(noise(3, 4), name="w", use_resource=False) * factor
            session.run(v1.global_variables_initializer())
            signatures = {"predict": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
            if factor == 1:
                builder.add_meta_graph_and_variables(session, tags, signatures)
            else:
                builder.add_meta_graph(tags, signatures)
    builder.save()
    assert_same(on_device("CPU", tmp_path, [X]), [X @ noise(3, 4)])
    fast = decant.convert_model(tmp_path, saved_model_tags="fast,serve")
    assert_same([decant.compile_model(fast)(X)["y"]], [X @ noise(3, 4) * 2])
    with pytest.raises(decant.Error, match="'serve', 'serve,fast'"):
        decant.convert_model(tmp_path, saved_model_tags="train")


@pytest.mark.parametrize(
    ("file", "phrase"),
    [
        ("variables/variables.data-00000-of-00001", "cut short"),
        ("variables/variables.index", "damaged"),
        ("saved_model.pb", "cut short"),
    ],
)
def test_cut_files(scorer, tmp_path, file, phrase):
    subprocess.run(["cp", "-r", scorer[1], tmp_path / "copy"], check=True)
    path = tmp_path / "copy" / file
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(decant.Error, match=phrase):
        decant.convert_model(tmp_path / "copy")


def test_unsupported_ops_come_with_a_cut_that_converts(tmp_path):
    def function(x):
        y = tf.nn.relu(x) + 1
        return tf.math.lgamma(tf.math.digamma(y)) + tf.math.lgamma(y * y)

    (tmp_path / "graph.pb").write_bytes(frozen(traced(function, 2, 3)))
    with pytest.raises(decant.Error, match=r"Digamma: 1 node.*\n.*Lgamma: 2 nodes") as refusal:
        decant.convert_model(tmp_path / "graph.pb")
    cut = re.search("--output '([^']*)'", str(refusal.value))[1]
    results = decant.compile_model(decant.convert_model(tmp_path / "graph.pb", output=cut))(X)
    y = np.maximum(X, 0) + 1
    assert_same([results["add:0"], results["mul:0"]], [y, y * y])


def test_cutting_and_preprocessing(tmp_path):
    (tmp_path / "graph.pb").write_bytes(
        frozen(traced(lambda x: tf.nn.relu(tf.exp(x) - 2) * 3, 2, 3))
    )
    model = decant.convert_model(tmp_path / "graph.pb", input="Relu[1,4]", output="mul", scale=2)
    assert_same([decant.compile_model(model)(f32([[-2, 0, 2, 4]]))[0]], [f32([[0, 0, 3, 6]])])


@pytest.mark.parametrize("name", ["model.h5", "model.keras", "weights.index", "."])
def test_what_must_be_exported_first(name, tmp_path):
    model = tf.keras.Sequential([tf.keras.Input([3]), tf.keras.layers.Dense(2)])
    if name.startswith("model"):
        model.save(tmp_path / name)
    else:
        tf.train.Checkpoint(model).write(tmp_path / "weights")
    with pytest.raises(decant.Error, match=r"\.export\(|tf\.saved_model\.save"):
        decant.convert_model(tmp_path / name)


def test_a_keras_model_in_python():
    model = tf.keras.Sequential([tf.keras.Input([3]), tf.keras.layers.Dense(2, "tanh")])
    assert_same([decant.compile_model(decant.convert_model(model))(X)[0]], [model(X).numpy()])
