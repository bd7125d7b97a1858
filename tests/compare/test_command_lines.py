"""One command line, given to Decant's `mo` and to the real `mo` 2024.6 or `ovc` 2026.4."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import decant
from cases import assert_same
from runners import OPENVINO
from tools.rivals import F32
from tools.zoo.cache import ROOT
from tools.zoo.catalog import MODELS

OURS = Path(decant.__file__).parents[2] / "bin" / "mo"
THEIRS = {"mo": ROOT.parent / "mo-env" / "bin" / "mo", "ovc": Path(sys.executable).with_name("ovc")}
IMAGENET = "--mean_values [123.675,116.28,103.53] --scale_values [58.395,57.12,57.375]"
TOKENS = "input_ids,attention_mask,token_type_ids"
# The real tools also give an output the name of a tensor that an Identity copies to it.
BEFORE_IDENTITY = {"softmax_0.tmp_0"}

LINES = [
    "mo --input_model {resnet18}",
    "mo -m {mobilenet-v2} -o out -n net --compress_to_fp16 True",
    f"mo --input_model {{resnet18}} {IMAGENET} --reverse_input_channels",
    f"mo --input_model {{mobilenet-v2}} --input_shape [2,3,192,160] {IMAGENET} --output_dir out",
    "mo --input_model {resnet18} --input=image --mean_values=image[104,117,123] --output=logits",
    "mo --input_model {resnet18} --scale 255 --framework onnx --silent False",
    "mo --input_model {resnet18} -b 4",
    "mo --input_model {mobilenet-v2} --batch 2 --layout nchw --progress --stream_output",
    "mo --input_model {resnet18} --layout 'nchw->nhwc' --mean_values '(1,2,3)'",
    "mo --input_model {resnet18} --layout 'image([n,c,h,w]->[n,h,w,c]),logits(nc)' -s 2",
    "mo --input_model {mobilenet-v2} --source_layout image(nchw) --target_layout image(nhwc) "
    "--input_shape [1,3,96,128] --reverse_input_channels",
    "mo --input_model {resnet18} --source_layout ?c?? --scale_values [2,3,4]",
    "mo --input_model {resnet18} --output /maxpool/MaxPool_output_0,/act1/Relu_output_0",
    "mo --input_model {resnet18} --output /global_pool/pool/GlobalAveragePool",
    "mo --input_model {resnet18} --output /layer1/layer1.0/Add:0 "
    "--layout '/layer1/layer1.0/Add_output_0(nchw->nhwc)'",
    "mo --input_model {resnet18} --input /maxpool/MaxPool_output_0[1,64,28,28]",
    "mo --input_model {resnet18} --input 0:/maxpool/MaxPool --input_shape [1,64,56,56] "
    "--output /layer1/layer1.0/act2/Relu",
    "mo --input_model {resnet18} --input '/layer1/layer1.1/conv1/Conv[1 64 8 8]{f32}' "
    "--output /layer1/layer1.1/act1/Relu_output_0",
    "mo --input_model {ocr-detection} --input_shape [1,3,96,160] --static_shape",
    "mo --input_model {ocr-detection} --input 'x[1,3,32..640,32..640]' --use_new_frontend",
    "mo --input_model {ocr-direction} --input_shape (-1,3,48,192) "
    "--mean_values [127.5,127.5,127.5] --scale 127.5 --log_level ERROR",
    "mo --input_model {ocr-recognition} --input_shape [1,3,48,?] --model_name rec",
    "mo --input_model {ocr-direction} --input 'x[2 3 48 96]' --output linear_1.tmp_1",
    f"mo --input_model {{minilm}} --input {TOKENS} --input_shape [1,16],[1,16],[1,16]",
    "mo --input_model {minilm} "
    "--input 'attention_mask[1,..64],input_ids[1,..64],token_type_ids[1,..64]'",
    "mo --input_model {minilm} "
    "--input 'input_ids[1,4],attention_mask[1,4],token_type_ids[1,4]->[0 0 1 1]'",
    "mo --input_model {minilm} "
    "--input 'input_ids[2,8]{i32},attention_mask[2,8]{i32},token_type_ids[2,8]{i32}'",
    "mo --input_model {minilm} --output /embeddings/LayerNorm/Add_1_output_0",
    "mo --input_model {minilm} -b 2",
    "ovc {resnet18}",
    "ovc {mobilenet-v2} --output_model out/net --compress_to_fp16 True",
    "ovc {resnet18} --input [3,3,128,128] --output_model net.xml",
    "ovc {ocr-detection} --input 'x[1,3,?,?]' --verbose",
    "ovc {ocr-recognition} --input 'x[1..4,3,48,16..]' --output softmax_11.tmp_0",
    "ovc {minilm} --input 'input_ids[1,32],attention_mask[1,32],token_type_ids[1,32]'",
    "ovc {minilm} --input token_type_ids,input_ids,attention_mask",
    "ovc {minilm} --input '[2,?],[2,?],[2,?]' --output_model out/",
]


def convert(program, line, folder):
    """Gives the files' names, and the model. The real tools compress unless told not to."""
    folder.mkdir()
    (folder / "out").mkdir()
    words = shlex.split(line)[1:]
    arguments = [MODELS[word[1:-1]].fetch() if word[0] == "{" else word for word in words]
    if "--compress_to_fp16" not in words:
        arguments.append("--compress_to_fp16=False")
    done = subprocess.run(
        [program, *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        env={"CI": "true", "HOME": str(folder.parent)},
    )
    assert done.returncode == 0, done.stdout[-300:] + done.stderr[-600:]
    files = sorted(path.relative_to(folder) for path in folder.rglob("*.*"))
    model = OPENVINO.read_model(folder / files[-1])
    (folder / files[0]).unlink()
    return files, model


def made_up(port):
    sizes = [axis.get_length() if axis.is_static else 64 for axis in port.partial_shape]
    if not port.partial_shape[0].is_static:
        sizes[0] = 2
    random, dtype = np.random.default_rng(0), port.element_type.to_dtype()
    if dtype.kind == "i":
        return random.integers(0, 1000 if port.any_name == "input_ids" else 2, sizes, dtype) | (
            port.any_name == "attention_mask"
        )
    return random.uniform(0, 9, sizes).astype(dtype)


@pytest.mark.parametrize("line", LINES)
def test_same_ports_and_outputs(line, tmp_path):
    their_files, theirs = convert(THEIRS[line.split()[0]], line, tmp_path / "theirs")
    our_files, ours = convert(OURS, line, tmp_path / "ours")
    assert our_files == their_files
    for our_ports, their_ports in ((ours.inputs, theirs.inputs), (ours.outputs, theirs.outputs)):
        for mine, other in zip(our_ports, their_ports, strict=True):
            assert mine.names == other.names - BEFORE_IDENTITY
            assert (mine.element_type, mine.partial_shape) == (
                other.element_type,
                other.partial_shape,
            )
            assert mine.node.layout == other.node.layout
    inputs = [made_up(port) for port in theirs.inputs]
    results = [
        OPENVINO.compile_model(model, "CPU", F32)(inputs).to_tuple() for model in (ours, theirs)
    ]
    assert_same(*results, 1e-2 if "--compress_to_fp16" in line else 1e-4)
