"""Seeded inputs for each kind of model. The first case of each kind is the one benchmarks time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def tokens(*shape: int, low: int = 1000, high: int = 20000) -> NDArray[np.int64]:
    return np.random.default_rng(shape).integers(low, high, shape)


def images(height: int = 224, width: int = 224) -> list[Inputs]:
    return [{"image": noise(1, 3, height, width)}]


def sentence_batch(count: int, length: int) -> Inputs:
    mask = np.ones((count, length), np.int64)
    mask[1:, length // 2 :] = 0
    return {
        "input_ids": tokens(count, length),
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }


def sentences() -> list[Inputs]:
    return [sentence_batch(1, 128), sentence_batch(3, 17), sentence_batch(1, 1)]


def gpt2_step(count: int, length: int, past: int) -> Inputs:
    inputs: Inputs = {
        "input_ids": tokens(count, length),
        "attention_mask": np.ones((count, past + length), np.int64),
    }
    cache = iter(noise(12, count, 12, past, 64))
    for layer in range(6):
        inputs |= {f"past.{layer}.{part}": next(cache) for part in ("key", "value")}
    return inputs


def gpt2_steps() -> list[Inputs]:
    return [gpt2_step(1, 1, past=31), gpt2_step(1, 9, past=0), gpt2_step(2, 3, past=5)]


def speech_features() -> list[Inputs]:
    return [
        {"input_features": noise(1, 80, 3000), "decoder_input_ids": tokens(1, length)}
        for length in (4, 9)
    ]


def waveforms() -> list[Inputs]:
    return [{"audio": noise(1, 37013)}]


def prompts() -> list[Inputs]:
    return [{"input_ids": tokens(1, 77)}]


def phonemes() -> list[Inputs]:
    silent_noise = np.array([0, 1, 0], np.float32)  # noise, length and duration-noise scales
    return [
        {
            "input": tokens(1, length, low=3, high=60),
            "input_lengths": np.array([length]),
            "scales": silent_noise,
        }
        for length in (24, 9)
    ]


def ocr_images(*shapes: tuple[int, ...]) -> list[Inputs]:
    """White pages with a line of dark strokes, which the detector takes for text."""

    def page(count: int, channels: int, height: int, width: int) -> NDArray[np.float32]:
        ink = (noise(count, 1, 4, (width - 16) // 3) > 0.2).repeat(3, axis=3).repeat(5, axis=2)
        ink[..., np.arange(ink.shape[3]) % 12 >= 9] = False
        image = np.ones((count, channels, height, width), np.float32)
        image[:, :, 14:34, 8 : 8 + ink.shape[3]] -= 2 * ink
        return image

    return [{"x": page(*shape)} for shape in shapes]


def audio_chunks() -> list[Inputs]:
    return [
        {"input": 0.1 * noise(count, samples), "state": noise(2, count, 128), "sr": np.array(rate)}
        for count, samples, rate in ((1, 576, 16000), (3, 288, 8000))
    ]
