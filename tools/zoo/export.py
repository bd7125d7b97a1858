"""Exports models from PyTorch: `./dev export [NAME...]`, which provides the environment."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers

from tools.zoo.cache import cached


@dataclass
class Traceable:
    module: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    outputs: list[str]
    dynamic_axes: dict[str, dict[int, str]] = field(default_factory=dict)


class Call(torch.nn.Module):  # type: ignore[misc]
    """Gives a model a forward function that takes and returns plain tensors."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


def classifier(module: torch.nn.Module, size: tuple[int, int] = (224, 224)) -> Traceable:
    return Traceable(module, {"image": torch.randn(1, 3, *size)}, ["logits"])


def pretrained_classifier(name: str) -> Traceable:
    return classifier(timm.create_model(f"hf_hub:timm/{name}", pretrained=True))


def calibrated(name: str, size: tuple[int, int], **options: Any) -> torch.nn.Module:
    """Random weights that behave like trained ones: all distinct, with BatchNorm calibrated."""
    module = torchvision.models.get_model(name, **options)
    for parameter in module.parameters():
        parameter.add_(0.02 * torch.randn_like(parameter))
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    module.train()(torch.randn(8, 3, *size))
    return module


def random_classifier(name: str, size: tuple[int, int] = (224, 224), **options: Any) -> Traceable:
    return classifier(calibrated(name, size, **options), size)


def deeplab() -> Traceable:
    size = (257, 353)
    model = calibrated("deeplabv3_mobilenet_v3_large", size, weights_backbone=None)
    return classifier(Call(model, lambda model, image: model(image)["out"]), size)


def load(kind: Any, name: str) -> Any:
    return kind.from_pretrained(name, attn_implementation="eager")


def vit() -> Traceable:
    model = load(transformers.ViTForImageClassification, "google/vit-base-patch16-224")
    return classifier(Call(model, lambda model, image: model(image).logits))


def text_encoder(name: str) -> Traceable:
    def encode(model: Any, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
        return model(input_ids=ids, attention_mask=mask, token_type_ids=types).last_hidden_state

    mask = torch.ones(2, 16, dtype=torch.int64)
    mask[1, 12:] = 0  # With nothing masked, the trace would leave the mask out.
    inputs = {
        "input_ids": torch.randint(1000, 2000, (2, 16)),
        "attention_mask": mask,
        "token_type_ids": torch.zeros(2, 16, dtype=torch.int64),
    }
    axes = {name: {0: "batch", 1: "length"} for name in inputs}
    model = load(transformers.BertModel, name)
    return Traceable(Call(model, encode), inputs, ["last_hidden_state"], axes)


def distilgpt2() -> Traceable:
    def step(model: Any, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        positions = (mask.cumsum(1) - 1)[:, past[0].shape[2] :]
        result = model(ids, past_key_values=cache, attention_mask=mask, position_ids=positions)
        return result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))

    slots = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    inputs = {
        "input_ids": torch.randint(1000, 2000, (2, 3)),
        "attention_mask": torch.ones(2, 8, dtype=torch.int64),
    }
    axes = {"input_ids": {0: "batch", 1: "length"}, "attention_mask": {0: "batch", 1: "total"}}
    for slot in slots:
        inputs[f"past.{slot}"] = torch.randn(2, 12, 5, 64)
        axes[f"past.{slot}"] = {0: "batch", 2: "past"}
    model = load(transformers.GPT2LMHeadModel, "distilbert/distilgpt2")
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    return Traceable(Call(model, step), inputs, outputs, axes)


def whisper() -> Traceable:
    def transcribe(model: Any, features: torch.Tensor, ids: torch.Tensor) -> Any:
        mask = torch.ones_like(ids)
        return model(features, decoder_input_ids=ids, decoder_attention_mask=mask).logits

    inputs = {
        "input_features": torch.randn(1, 80, 3000),
        "decoder_input_ids": torch.randint(1000, 2000, (1, 4)),
    }
    model = load(transformers.WhisperForConditionalGeneration, "openai/whisper-tiny")
    axes = {"decoder_input_ids": {1: "length"}}
    return Traceable(Call(model, transcribe), inputs, ["logits"], axes)


def detr() -> Traceable:
    model = load(transformers.DetrForObjectDetection, "facebook/detr-resnet-50")
    return classifier(Call(model, lambda model, image: model(image).logits), (333, 421))


def wav2vec2() -> Traceable:
    model = load(transformers.Wav2Vec2ForCTC, "facebook/wav2vec2-base-960h")
    transcriber = Call(model, lambda model, audio: model(audio).logits)
    return Traceable(transcriber, {"audio": torch.randn(1, 37013)}, ["logits"])


def t5_encoder() -> Traceable:
    model = load(transformers.T5EncoderModel, "google-t5/t5-small")
    encoder = Call(model, lambda model, ids: model(input_ids=ids).last_hidden_state)
    return Traceable(encoder, {"input_ids": torch.randint(1000, 2000, (1, 77))}, ["hidden"])


# A name that ends in "-dynamo" goes through the torch.export exporter, the rest through the tracer.
MODELS: dict[str, Callable[[], Traceable]] = {
    "resnet50": partial(pretrained_classifier, "resnet50.a1_in1k"),
    "mobilenet-v2": partial(random_classifier, "mobilenet_v2"),
    "bert-base": partial(text_encoder, "google-bert/bert-base-uncased"),
    "resnet18": partial(pretrained_classifier, "resnet18.a1_in1k"),
    "efficientnet-b0": partial(random_classifier, "efficientnet_b0"),
    "convnext-tiny": partial(random_classifier, "convnext_tiny"),
    "vit-base": vit,
    "distilgpt2": distilgpt2,
    "whisper-tiny": whisper,
    "regnet-y": partial(random_classifier, "regnet_y_1_6gf", (199, 231)),
    "inception-v3": partial(
        random_classifier, "inception_v3", (299, 299), aux_logits=False, init_weights=False
    ),
    "swin-tiny": partial(random_classifier, "swin_t"),
    "deeplab-v3": deeplab,
    "detr": detr,
    "wav2vec2-base": wav2vec2,
    "t5-encoder": t5_encoder,
    "resnet18-dynamo": partial(pretrained_classifier, "resnet18.a1_in1k"),
    "minilm-dynamo": partial(text_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
}


def export(name: str, path: Path) -> None:
    torch.manual_seed(0)
    model = MODELS[name]()
    options: dict[str, Any] = {"dynamo": name.endswith("-dynamo")}
    if not options["dynamo"]:
        options |= {"opset_version": 17, "dynamic_axes": model.dynamic_axes}
    elif model.dynamic_axes:
        options["dynamic_shapes"] = (tuple(model.dynamic_axes.values()),)
    torch.onnx.export(
        model.module.eval(),
        tuple(model.inputs.values()),
        path,
        input_names=list(model.inputs),
        output_names=model.outputs,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", choices=list(MODELS))
    torch.set_grad_enabled(False)
    for name in parser.parse_args().names or MODELS:
        print(cached(name, partial(export, name)), flush=True)


if __name__ == "__main__":
    main()
