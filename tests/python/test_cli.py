"""The `decant` command and the C++ sample, as processes."""

import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import decant
from cases import Fixed, assert_same, from_text, noise, one_node
from test_convert_flags import IMAGE, classifier, inner

PROGRAMS = Path(decant.__file__).parents[2] / "bin"

TWO_INPUTS = """
pair (float[n, 3] a, float[n, 3] b) => (float[n, 3] sum, float[n, 3] "../up") {
    sum = Add(a, b)
    "../up" = Sub(a, b)
}"""


@pytest.fixture
def cli(tmp_path):
    """Runs the command in the test's folder, where `model.onnx` has two inputs."""
    onnx.save(from_text(TWO_INPUTS).model, tmp_path / "model.onnx")

    def cli(*arguments, status=0, program="decant", **options):
        command = [PROGRAMS / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return cli


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("flags", "written", "name"),
    [
        ([], "model.xml", "model"),
        (["--output_model", "out/a.xml"], "out/a.xml", "model"),
        (["--output_model", "v1.5"], "v1.5.xml", "model"),
        (["--output_model", "out/"], "out/model.xml", "model"),
        (["--output_dir", "a b/c", "--model_name", "<net>"], "a b/c/<net>.xml", "<net>"),
    ],
)
def test_where_convert_writes(cli, tmp_path, flags, written, name):
    assert written in cli("convert", "model.onnx", *flags)
    assert decant.Core().read_model(tmp_path / written).name == name
    assert (tmp_path / written).with_suffix(".bin").exists()


@pytest.mark.parametrize(
    ("flags", "inputs"),
    [
        (["--input", "b[2,3], a[1 3]"], ["'a' f32[1,3]", "'b' f32[2,3]"]),
        (["--input_shape", "[1..4,3],(-1, 3)"], ["'a' f32[1..4,3]", "'b' f32[?,3]"]),
        (["--input", "b,a", "--input_shape", "[5,3],[1,3]"], ["'a' f32[1,3]", "'b' f32[5,3]"]),
    ],
)
def test_input_flags(cli, tmp_path, flags, inputs):
    cli("convert", "--input_model", "model.onnx", *flags)
    assert list(map(str, decant.Core().read_model(tmp_path / "model.xml").inputs)) == inputs


@pytest.mark.parametrize(
    ("flags", "status", "phrase"),
    [
        (["--input", "c[1,3],a"], 1, "'a' f32[n,3], 'b' f32[n,3], has no tensor or node named 'c'"),
        (["--input_shape", "[1,3]"], 1, "without their names, but the model has 2"),
        (["--input", "a[3],b"], 1, "one size per axis"),
        (["--input", "a[2,3],b[4,3]"], 1, "do not broadcast"),
        (["--input", "a[1,x],b"], 2, "found 'x'"),
        (["--input", "a[1,3,b"], 2, "brackets"),
        (["--input", "a[1,3],b", "--input_shape", "[1,3],[1,3]"], 2, "one flag or the other"),
        (["--compress_to_fp16=maybe"], 2, "maybe"),
        (["--ouput_dir", "a"], 2, "did you mean '--output_dir'"),
    ],
)
def test_a_failed_conversion_touches_nothing(cli, tmp_path, flags, status, phrase):
    cli("convert", "model.onnx")
    before = contents(tmp_path)
    assert phrase in cli("convert", "model.onnx", *flags, status=status)
    assert contents(tmp_path) == before


def test_mo_takes_an_old_command_line(cli, save, tmp_path):
    save(classifier().model)
    line = """-w model.onnx -o out -n net -b 2 -ms [1,2,3] --scale_value (2,2,2) --reverse_input
        --data_type=FP16 --framework onnx --use_new_frontend --disable_fusing --silent True"""
    printed = cli(*line.split(), program="mo")
    assert "input  'image' f32[2,3,8,10]" in printed
    assert "channels reversed, then has [1,2,3] subtracted, then is divided by [2,2,2]" in printed
    assert "warning: switches for mo's own passes" in printed
    assert 'element_type="f16"' in (tmp_path / "out" / "net.xml").read_text()


@pytest.mark.parametrize("flags", [["--progress", "--stream_output"], ["--log_level", "DEBUG"]])
def test_progress(cli, flags):
    stages = [line.split()[-1] for line in cli("convert", "model.onnx", *flags).splitlines()]
    assert stages.index("read") < stages.index("sink_transposes") < stages.index("write")
    assert "%" not in cli("convert", "model.onnx")


def test_a_write_that_fails_touches_nothing(cli, save, tmp_path):
    cli("convert", "model.onnx")
    save(one_node("MatMul", noise(1, 512), Fixed(noise(512, 512))).model)
    before = contents(tmp_path)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    options = {"preexec_fn": limit_file_size, "restore_signals": False}
    assert "model.bin" in cli("convert", "model.onnx", status=1, **options)
    assert contents(tmp_path) == before


def test_external_data_is_never_overwritten(cli, save, tmp_path):
    case = one_node("MatMul", noise(1, 64), Fixed(noise(64, 64)))
    save(case.model, save_as_external_data=True, location="model.bin")
    before = contents(tmp_path)
    assert "part of the source model" in cli("convert", "model.onnx", status=1)
    assert contents(tmp_path) == before


def test_an_ir_is_replaced_only_on_request(cli):
    cli("convert", "model.onnx")
    assert "--output_model" in cli("convert", "model.xml", status=2)
    cli("convert", "model.xml", "--output_model", "model.xml")


@pytest.mark.parametrize(
    ("flags", "halved"),
    [
        (["model.onnx"], False),
        (["model.onnx", "--compress_to_fp16"], True),
        (["--compress_to_fp16", "model.onnx"], True),
        (["model.onnx", "--compress_to_fp16=False"], False),
        (["model.onnx", "--compress_to_fp16", "TRUE"], True),
    ],
)
def test_compression_flag(cli, save, tmp_path, flags, halved):
    save(one_node("MatMul", noise(1, 64), Fixed(noise(64, 64))).model)
    cli("convert", *flags)
    assert (tmp_path / "model.bin").stat().st_size == 64 * 64 * (2 if halved else 4)


@pytest.mark.parametrize("device", ["CPU", "reference"])
def test_run(cli, tmp_path, device):
    a, b = noise(2, 3), noise(2, 3, seed=1)
    np.save(tmp_path / "a.npy", np.asfortranarray(a))
    np.save(tmp_path / "b=.npy", b.astype(">f4"))
    flags = ["--input", "b=b=.npy", "--input", "a=a.npy", "--device", device, "--output_dir", "out"]
    assert "sum: f32[2,3]" in cli("run", "model.onnx", *flags)
    saved = [np.load(tmp_path / "out" / name) for name in ("sum.npy", "_.._up.npy")]
    assert_same(saved, [a + b, a - b], tolerance=0)


@pytest.mark.parametrize(
    ("inputs", "phrase"),
    [
        (["a=good.npy"], "no data was given for the input 'b' f32[n,3]"),
        (["a=good.npy", "c=good.npy"], "no input named 'c'"),
        (["a=good.npy", "b=double.npy"], "input 'b': expected f32[n,3], found f64[2,3]"),
        (["a=good.npy", "b=wide.npy"], "input 'b': expected the shape [n,3], found [2,4]"),
        (["a=good.npy", "b=cut.npy"], "cut.npy: the file is too short"),
        (["a=good.npy", "b=model.onnx"], "not a .npy file"),
        (["a=good.npy", "b=absent.npy"], "absent.npy"),
    ],
)
def test_run_refuses(cli, tmp_path, inputs, phrase):
    np.save(tmp_path / "good.npy", noise(2, 3))
    np.save(tmp_path / "double.npy", np.zeros((2, 3)))
    np.save(tmp_path / "wide.npy", noise(2, 4))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:-1])
    assert phrase in cli("run", "model.onnx", "--input", *inputs, status=1)


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
def test_run_shows_inner_tensors(cli, save, tmp_path, device):
    save(classifier().model)
    np.save(tmp_path / "x.npy", IMAGE)
    flags = ["run", "model.onnx", "-i", "x.npy", "-d", device, "-o", "out", "--tensor", "features"]
    assert "pool: f32[1,4,1,1]" in cli(*flags, "--tensor", "pool")
    saved = [np.load(tmp_path / "out" / f"{name}.npy") for name in ("features", "pool")]
    assert_same(saved, inner(classifier(), "features", "pooled"))
    assert "or 'joined'?" in cli(*flags, "--tensor", "joind", status=1)


def test_check(cli, save, tmp_path):
    save(classifier().model)
    assert "They agree within 0.0001" in cli("check", "model.onnx")
    assert "They agree within 0.01" in cli("check", "model.onnx", "--compress_to_fp16")
    cli("convert", "model.onnx", "--compress_to_fp16")
    printed = cli("check", "model.onnx", "model.xml", "--tolerance", "1e-5", status=1)
    assert "first tensor to diverge is 'features'" in printed
    assert "the pass 'compress_to_f16'" in printed

    cli("convert", "model.onnx")
    xml = tmp_path / "model.xml"
    xml.write_text(xml.read_text().replace('type="ReLU"', 'type="Abs"'))
    np.save(tmp_path / "x.npy", IMAGE)
    printed = cli("check", "model.onnx", "model.xml", "--input", "image=x.npy", status=1)
    assert "is 'positive'" in printed
    assert "node 'relu' (Relu)" in printed
    assert "lies in the second model" in printed


def test_inspect(cli, save):
    save(classifier().model)
    report = json.loads(cli("inspect", "model.onnx", "--json"))
    assert report["inputs"] == [{"name": "image", "type": "f32", "shape": [1, 3, 8, 10]}]
    assert (report["source_ops"]["Conv"], report["ops"]["Convolution"]) == (1, 1)
    assert report["parameters"] == 4 * 27 + 4 + 20
    assert report["flops"] == 2 * (4 * 6 * 8 * 27 + 20)
    save(from_text("g (float[n, 3] x, float[3, 5] w) => (y) { y = MatMul(x, w) }").model)
    assert "FLOPs       30*n" in cli("inspect", "model.onnx")


def test_inspect_lists_unsupported_ops(cli, save):
    save(from_text("g (float[n] x) => (y) { [odd] y = local.Odd(x) }").model)
    printed = cli("inspect", "model.onnx")
    assert "'x' f32[n]" in printed
    assert "unsupported local.Odd (opset 1): 1, such as 'odd'" in printed


def test_names_stay_text_in_a_drawing(cli, save, tmp_path):
    name = '"]; <b>&amp;\\N'
    case = one_node("Relu", noise(2))
    case.model.graph.node[0].name = name
    save(case.model)
    cli("inspect", "model.onnx", "--graph", "a $(b).svg")
    assert name in ElementTree.parse(tmp_path / "a $(b).svg").getroot().itertext()
    assert "install Graphviz" in cli(
        "inspect", "model.onnx", "--graph", "a.png", status=1, env={"PATH": ""}
    )


def test_bench(cli):
    flags = ["model.onnx", "--input", "a[7,3]", "--seconds", "0", "--profile"]
    report = json.loads(cli("bench", *flags, "--json"))
    assert report["inputs"] == {"a": [7, 3], "b": [1, 3]}
    assert report["runs"] == 1
    assert report["steps"]
    assert "median latency" in cli("bench", *flags)


def test_devices(cli):
    assert re.findall("^([A-Z]+):", cli("devices"), re.MULTILINE) == ["CPU", "GPU", "REFERENCE"]
    assert "the devices are CPU, GPU, REFERENCE" in cli("run", "model.onnx", "-d", "TPU", status=2)
    assert "no property 'SPEED'" in cli("run", "model.onnx", "--config", "SPEED=11", status=2)


def test_plugins_come_from_the_plugin_path_and_not_the_current_folder(cli, tmp_path):
    libraries = PROGRAMS.parent / "lib"
    shutil.copy(libraries / "libdecant_reference_plugin.so", tmp_path / "libdecant_mine_plugin.so")
    (tmp_path / "libdecant_junk_plugin.so").write_text("not a library")
    assert "MINE" not in cli("devices", env={**os.environ, "DECANT_PLUGIN_PATH": ":"})
    listed = cli("devices", env={**os.environ, "DECANT_PLUGIN_PATH": str(tmp_path)})
    assert "MINE: each op" in listed
    assert "JUNK: unusable" in listed
