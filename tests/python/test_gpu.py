"""The GPU device, on whatever adapter the machine has: in CI, Mesa's software one."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import decant
from cases import Fixed, assert_same, from_text, noise, one_node
from runners import on_device
from tools.zoo.cache import model_path
from tools.zoo.catalog import MODELS

EXPORTED = [name for name in ("mobilenet-v2", "vit-base") if model_path(name).exists()]
MIXED = """g (float[n,4] x) => (y) {
    [first] a = Relu(x)
    [between] b = Sin(a)
    shape = Shape(b)
    [last] c = Add(b, a)
    y = Reshape(c, shape)
}"""


def on_cpu(path):
    devices = decant.Core().query_model(decant.Core().read_model(path), "GPU")
    return [name for name, device in devices.items() if device != "GPU"]


@pytest.mark.parametrize("name", ["minilm", "resnet50-batchnorm", *EXPORTED])
def test_whole_models_stay_on_the_device(name):
    path, inputs = MODELS[name].fetch(), MODELS[name].inputs()[-1]
    assert on_cpu(path) == []
    assert_same(on_device("GPU", path, inputs), on_device("REFERENCE", path, inputs), 1e-4)


@pytest.mark.parametrize("device", ["GPU", "hetero:gpu, cpu"])
def test_what_the_gpu_lacks_runs_on_the_cpu(save, device):
    path = save(from_text(MIXED).model)
    assert on_cpu(path) == ["between"]
    compiled = decant.compile_model(path, device)
    inputs = [noise(rows, 4) for rows in (0, 1, 2, 3, 5, 300) * 3]
    with ThreadPoolExecutor(3) as threads:
        for x, result in zip(inputs, threads.map(compiled, inputs), strict=True):
            assert_same([result[0]], [np.sin(np.maximum(x, 0)) + np.maximum(x, 0)])


@pytest.mark.parametrize("index", [3, -4, 2**32 + 1])
def test_a_bad_index_is_an_error_and_is_never_narrowed(save, index):
    compiled = decant.compile_model(save(one_node("Gather", Fixed(noise(3)), [0]).model), "GPU")
    with pytest.raises(decant.Error, match=r"'the_node' \(Gather\): an index is out of range"):
        compiled(np.array([index]))
    assert compiled(np.array([-1]))[0] == noise(3)[-1]


def test_wide_integers_pass_exactly(save):
    x = np.array([[2**62 + 1, -1], [2**31, -(2**40)]])
    path = save(one_node("Transpose", x).model)
    assert on_cpu(path) == []
    assert_same(on_device("GPU", path, [x]), [x.T])


def test_tensors_beyond_one_binding_are_split(save):
    """A software adapter binds 128 MiB at most."""
    x, y = noise(4200, 1), noise(1, 8200)
    model = from_text("g (float[a,1] x, float[1,b] y) => (z, t) { z = Add(x, y) t = Transpose(z) }")
    path = save(model.model)
    assert on_cpu(path) == []
    z, t = on_device("GPU", path, [x, y])
    assert np.array_equal(z, x + y) and np.array_equal(t, z.T)


def test_f16_weights_on_request(save):
    x, weights = noise(9, 16), noise(16, 10)
    compiled = decant.compile_model(
        save(one_node("MatMul", x, Fixed(weights)).model),
        "GPU",
        {"INFERENCE_PRECISION_HINT": "f16"},
    )
    assert_same([compiled(x)[0]], [x @ weights.astype(np.float16)])


def test_a_tensor_beyond_all_bindings_is_an_error(save):
    side = 1 << 16
    case = one_node("Add", noise(side, 1), noise(1, side))
    with pytest.raises(decant.Error, match="use a smaller input, or the CPU"):
        on_device("GPU", save(case.model), case.inputs)


def test_auto_never_picks_software():
    core = decant.Core()
    is_software = "software" in core.get_property("GPU", "FULL_DEVICE_NAME")
    expected = core.get_property("CPU" if is_software else "GPU", "FULL_DEVICE_NAME")
    assert core.get_property("AUTO", "FULL_DEVICE_NAME") == expected


@pytest.mark.parametrize(
    ("environment", "phrase"),
    [
        ({"DECANT_WGPU_LIBRARY": "/nowhere.so"}, "needs wgpu-native"),
        ({"VK_ICD_FILENAMES": "/nowhere.json"}, "there is no GPU"),
    ],
)
def test_a_machine_without_one(save, environment, phrase):
    def run(*arguments):
        options = {"capture_output": True, "text": True, "env": os.environ | environment}
        return subprocess.run(["decant", *arguments], **options)

    refused = run("bench", save(from_text(MIXED).model), "--device", "GPU")
    assert refused.returncode == 1
    assert phrase in refused.stderr
    assert "GPU" not in run("devices").stdout


def test_the_command_shows_what_ran_where(save):
    path = save(from_text(MIXED).model)

    def run(action, *flags):
        command = ["decant", action, path, *flags, "--device", "GPU"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    profile = run("bench", "--profile", "--seconds", "0")
    assert [
        "GPU" in line for line in profile.splitlines() if line.endswith(("first", "between"))
    ] == [True, False]
    run("check")
    np.save(path.with_name("x.npy"), noise(2, 4))
    assert "a: f32[2,4]" in run(
        "run",
        "--tensor=a",
        f"--input=x={path.with_name('x.npy')}",
    )


FAILING_LIBRARIES = {
    "was lost": """
        void* wgpuDeviceCreateCommandEncoder(void* device, void* descriptor) {
          ((void (*)(void*))real("wgpuDeviceDestroy"))(device);
          return ((void* (*)(void*, void*))real(__func__))(device, descriptor);
        }""",
    "too little memory": """
        void* wgpuDeviceCreateBuffer(void* device, void* descriptor) {
          struct rlimit usual, none;
          getrlimit(RLIMIT_AS, &usual);
          none = (struct rlimit){0, usual.rlim_max};
          setrlimit(RLIMIT_AS, &none);
          void* buffer = ((void* (*)(void*, void*))real(__func__))(device, descriptor);
          setrlimit(RLIMIT_AS, &usual);
          return buffer;
        }""",
}


@pytest.mark.parametrize("phrase", FAILING_LIBRARIES)
def test_a_failing_device_is_an_error(save, tmp_path, phrase):
    """A library in front of wgpu-native makes one of its functions fail."""
    library = Path(os.environ["DECANT_WGPU_LIBRARY"])
    (tmp_path / "front.c").write_text(f"""
        #include <dlfcn.h>
        #include <sys/resource.h>
        static void* real(const char* name) {{ return dlsym(dlopen("{library}", RTLD_NOW), name); }}
        {FAILING_LIBRARIES[phrase]}""")
    linking = "-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}"
    subprocess.run(["cc", "-shared", "-fPIC", "front.c", *linking], cwd=tmp_path, check=True)
    path = save(from_text(MIXED).model)
    done = subprocess.run(
        ["decant", "bench", path, "--device", "GPU", "--input", "x[4000000,4]"],
        capture_output=True,
        text=True,
        env=os.environ | {"DECANT_WGPU_LIBRARY": str(tmp_path / "a.out")},
    )
    assert (done.returncode, phrase in done.stderr) == (1, True), done.stderr
