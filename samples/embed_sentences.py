"""Orders sentences by how near their meaning is to the first one's, with all-MiniLM-L6-v2.

python embed_sentences.py "A cat sleeps." "Rates rose today." "The kitten naps."
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import decant

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def embed(sentences: list[str]) -> NDArray[np.float32]:
    """A unit vector for each. The sentences run side by side, each at its own length."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding = None
    path = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    model = decant.compile_model(path, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})

    vectors = {}

    def keep(request: decant.InferRequest, position: int) -> None:
        vectors[position] = request.get_output_tensor(0).data[0].mean(axis=0)

    queue = decant.AsyncInferQueue(model)
    queue.set_callback(keep)
    for position, tokens in enumerate(map(tokenizer.compile().encode, sentences)):
        inputs = {
            "input_ids": [tokens.ids],
            "attention_mask": [tokens.attention_mask],
            "token_type_ids": [tokens.type_ids],
        }
        queue.start_async(inputs, position)
    queue.wait_all()
    rows = np.stack([vectors[position] for position in range(len(sentences))])
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def main(sentences: list[str]) -> None:
    if len(sentences) < 2:
        sys.exit(__doc__)
    first, *others = embed(sentences)
    for nearness, sentence in sorted(zip(others @ first, sentences[1:], strict=True), reverse=True):
        print(f"{nearness:.2f} {sentence}")


if __name__ == "__main__":
    main(sys.argv[1:])
