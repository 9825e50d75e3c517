"""Rank sentences by how close they are in meaning to a query, with an ONNX model.

It needs `pip install ".[onnx]" huggingface_hub "tokenizers>=1"`, and downloads
all-MiniLM-L6-v2 (90 MB) from huggingface.co. Usage: sentence_similarity.py [QUERY SENTENCE...]
"""

import sys
from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer

import sdops

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUERY = "How do I bake bread?"
SENTENCES = [
    "The stock market fell sharply on Monday.",
    "Knead the dough, let it rise, and put the loaf in a hot oven.",
    "A cat sleeps on the windowsill.",
    "This soup needs more salt.",
]


def embed(sentences: Sequence[str]) -> NDArray[np.float32]:
    """A unit vector for each sentence: the mean of those of its tokens."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    graph = sdops.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))

    encodings = tokenizer.compile().encode_batch(list(sentences), padding=Padding())
    mask = np.array([each.attention_mask for each in encodings], np.int64)
    feeds = {
        "input_ids": [each.ids for each in encodings],
        "token_type_ids": [each.type_ids for each in encodings],
        "attention_mask": mask,
    }
    tokens = graph.run(feeds)["last_hidden_state"]
    totals: NDArray[np.float32] = np.sum(tokens, axis=1, where=mask[..., None] > 0)
    totals /= np.linalg.norm(totals, axis=1, keepdims=True)
    return totals


def rank(query: str, sentences: Sequence[str]) -> list[tuple[float, str]]:
    """The sentences with their cosine similarities to the query, the closest first."""
    vectors = embed([query, *sentences])
    return sorted(zip((vectors[1:] @ vectors[0]).tolist(), sentences, strict=True), reverse=True)


if __name__ == "__main__":
    query, *sentences = sys.argv[1:] or [QUERY]
    print(query)
    for similarity, sentence in rank(query, sentences or SENTENCES):
        print(f"{similarity:6.3f}  {sentence}")
