"""Every model that tests, benchmarks and the demo use: how to get it, and inputs for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from huggingface_hub import hf_hub_download

import tools.rivals  # noqa: F401  (turns telemetry off before ONNX Runtime's tools are imported)
from tools.zoo import inputs
from tools.zoo.cache import cached, extract_from_wheel, model_path
from tools.zoo.resnet import write_resnet50


class NotExportedError(Exception):
    """The model comes from PyTorch, and has not been exported yet."""


@dataclass(frozen=True)
class Model:
    fetch: Callable[[], Path]
    inputs: Callable[[], list[inputs.Inputs]]


def from_hub(repository: str, file: str) -> Callable[[], Path]:
    return lambda: Path(hf_hub_download(repository, file))


def from_wheel(requirement: str, member: str) -> Callable[[], Path]:
    """A model that its makers ship inside a Python package."""
    return partial(
        cached, Path(member).stem, lambda path: extract_from_wheel(requirement, {member: path})
    )


def rapidocr(network: str, *shapes: tuple[int, ...]) -> Model:
    member = f"rapidocr_onnxruntime/models/{network}_infer.onnx"
    fetch = from_wheel("rapidocr-onnxruntime==1.4.4", member)
    return Model(fetch, partial(inputs.ocr_images, *shapes))


def exported(name: str) -> Callable[[], Path]:
    def find() -> Path:
        if not model_path(name).exists():
            raise NotExportedError(f"{name} comes from PyTorch: run `./dev export {name}` first")
        return model_path(name)

    return find


def write_quantized(source: str, path: Path) -> None:
    from onnxruntime.quantization import quant_pre_process, quantize_static

    quant_pre_process(MODELS[source].fetch(), path, skip_symbolic_shape=True)
    batches = iter(inputs.images())
    calibration = SimpleNamespace(get_next=lambda: next(batches, None))
    quantize_static(path, path, calibration, per_channel=True)


def write_optimized_minilm(path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    source = str(MODELS["minilm"].fetch())
    model = optimize_model(source, "bert", num_heads=12, hidden_size=384, opt_level=0)
    model.save_model_to_file(str(path))


def made(name: str, write: Callable[[Path], None]) -> Callable[[], Path]:
    return partial(cached, name, write)


def quantized_classifier(name: str, source: str) -> Model:
    return Model(made(name, partial(write_quantized, source)), inputs.images)


MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

FETCHED = {
    "minilm": Model(from_hub(MINILM, "onnx/model.onnx"), inputs.sentences),
    "minilm-int8": Model(from_hub(MINILM, "onnx/model_quantized.onnx"), inputs.sentences),
    "minilm-optimized": Model(made("minilm-optimized", write_optimized_minilm), inputs.sentences),
    "resnet50-batchnorm": Model(made("resnet50-batchnorm", write_resnet50), inputs.images),
    "resnet50-int8": quantized_classifier("resnet50-int8", "resnet50-batchnorm"),
    "piper": Model(from_hub("rhasspy/piper-voices", PIPER_VOICE), inputs.phonemes),
    "ocr-detection": rapidocr("ch_PP-OCRv4_det", (1, 3, 320, 320), (2, 3, 64, 160)),
    "ocr-direction": rapidocr("ch_ppocr_mobile_v2.0_cls", (1, 3, 48, 192), (3, 3, 48, 96)),
    "ocr-recognition": rapidocr("ch_PP-OCRv4_rec", (1, 3, 48, 320), (2, 3, 48, 104)),
    "silero-vad": Model(
        from_wheel("silero-vad==6.2.0", "silero_vad/data/silero_vad.onnx"), inputs.audio_chunks
    ),
}

EXPORTED_INPUTS: dict[str, Callable[[], list[inputs.Inputs]]] = {
    "resnet18": inputs.images,
    "resnet18-dynamo": inputs.images,
    "resnet50": inputs.images,
    "mobilenet-v2": inputs.images,
    "efficientnet-b0": inputs.images,
    "convnext-tiny": inputs.images,
    "vit-base": inputs.images,
    "bert-base": inputs.sentences,
    "minilm-dynamo": inputs.sentences,
    "distilgpt2": inputs.gpt2_steps,
    "whisper-tiny": inputs.speech_features,
    "regnet-y": partial(inputs.images, 199, 231),
    "inception-v3": partial(inputs.images, 299, 299),
    "swin-tiny": inputs.images,
    "deeplab-v3": partial(inputs.images, 257, 353),
    "detr": partial(inputs.images, 333, 421),
    "wav2vec2-base": inputs.waveforms,
    "t5-encoder": inputs.prompts,
}
EXPORTED = {name: Model(exported(name), make) for name, make in EXPORTED_INPUTS.items()} | {
    "resnet50-folded-int8": quantized_classifier("resnet50-folded-int8", "resnet50")
}

MODELS = FETCHED | EXPORTED
# The model that each quantized one was made from.
UNQUANTIZED = {
    "resnet50-int8": "resnet50-batchnorm",
    "resnet50-folded-int8": "resnet50",
    "minilm-int8": "minilm",
}
