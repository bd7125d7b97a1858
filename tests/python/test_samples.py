"""The samples, built against an installed Decant that has since been moved."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import decant
from cases import Fixed, assert_same, f32, noise, one_node
from tools.zoo.catalog import MODELS
from tools.zoo.mediapipe import fetch_portrait

ROOT = Path(__file__).parents[2]
X = f32([1.5, -2, 40])

pytestmark = pytest.mark.xdist_group("samples")


def run(*command, status=0, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", ROOT / "build/dev", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def built(prefix):
    folder = prefix.parent / "samples"
    run("cmake", "-GNinja", "-S", ROOT / "samples", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder


@pytest.fixture
def capped(save):
    return save(one_node("SoftCap", X, domain="com.example", limit=3.0).model)


def test_classifying_a_portrait(built):
    lines = run(built / "classify", MODELS["resnet50-batchnorm"].fetch(), fetch_portrait())
    military_uniform = 652
    assert lines.startswith(f"class {military_uniform}:")


def test_c_client(built, save, tmp_path):
    command = built / "client", save(one_node("Relu", X).model), tmp_path / "model.xml"
    assert run(*command, "1.5", "-2", "40") == "x0 -> y0\ny0 f32: 1.5 0 40\n"
    assert "expected the shape [3], found [2]" in run(*command, "1", "2", status=1)


def test_pkg_config(prefix, save, tmp_path):
    flags = run(
        "pkg-config", "--cflags", "--libs", "decant", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")
    )
    run("cc", ROOT / "samples/client.c", "-o", tmp_path / "client", *flags.split())
    command = tmp_path / "client", save(one_node("Neg", X[:1]).model), tmp_path / "model.xml", "2"
    assert run(*command, LD_LIBRARY_PATH=str(prefix / "lib")).endswith("f32: -2\n")


def test_plugin(prefix, built, save, tmp_path):
    np.save(tmp_path / "x.npy", X)
    command = prefix / "bin/decant", "run", save(one_node("Log", X).model), "--device", "FINITE"
    refusal = run(
        *command, "--input", f"x0={tmp_path}/x.npy", status=1, DECANT_PLUGIN_PATH=str(built)
    )
    assert "node 'the_node' (Log) gave a number that is not finite" in refusal


def test_extension_in_the_command(prefix, built, capped, tmp_path):
    program, library, ir = prefix / "bin/decant", built / "libsoft_cap.so", tmp_path / "model.xml"
    assert "com.example.SoftCap" in run(program, "convert", capped, "--output_model", ir, status=1)
    run(program, "convert", capped, "--extension", library, "--output_model", ir)
    assert 'type="SoftCap" version="extension"' in ir.read_text()
    np.save(tmp_path / "x.npy", X)
    inputs = "--input", f"x0={tmp_path}/x.npy"
    run(program, "run", ir, *inputs, "--extension", library, "--output_dir", tmp_path)
    assert_same([np.load(tmp_path / "y0.npy")], [3 * np.tanh(X / 3)])


def test_extension_in_python(built, capped):
    core = decant.Core()
    core.add_extension(built / "libsoft_cap.so")
    assert_same([core.compile_model(capped)(X)[0]], [3 * np.tanh(X / 3)])


def test_wrong_libraries_are_refused_by_name(built, tmp_path):
    with pytest.raises(decant.Error, match=r"libsoft_cap\.so' is not a Decant plugin"):
        decant.Core().register_plugin(built / "libsoft_cap.so", "CAP")
    with pytest.raises(decant.Error, match=r"finite_plugin\.so' is not a Decant extension"):
        decant.Core().add_extension(built / "libdecant_finite_plugin.so")
    (tmp_path / "old.c").write_text("int version[4]; int* decant_extension() { return version; }")
    run("cc", "-shared", "-fPIC", tmp_path / "old.c", "-o", tmp_path / "old.so")
    with pytest.raises(decant.Error, match=r"old\.so' was built for ABI version 0"):
        decant.Core().add_extension(tmp_path / "old.so")


def test_sentence_embeddings():
    sentences = "A cat sleeps.", "Interest rates rose today.", "The kitten is taking a nap."
    printed = run(sys.executable, ROOT / "samples/embed_sentences.py", *sentences)
    (near, nearest), (far, _) = (line.split(" ", 1) for line in printed.splitlines())
    assert nearest == sentences[2]
    assert float(near) > 0.5 > 0.2 > float(far)


def test_batches_on_dask(save, tmp_path):
    rows, weights = noise(70, 5), noise(5, 3)
    np.save(tmp_path / "rows.npy", rows)
    model = save(one_node("MatMul", rows[:1], Fixed(weights)).model)
    paths = model, tmp_path / "rows.npy", tmp_path / "results.npy"
    run(sys.executable, ROOT / "samples/dask_batches.py", *paths)
    assert_same([np.load(tmp_path / "results.npy")], [rows @ weights])
