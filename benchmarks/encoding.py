"""Frozen encoding against sentence-transformers, on the same models, texts and precisions.

    python benchmarks/encoding.py --python PEERS/bin/python

Each side is a fresh process, and they take turns. Times are CPU time, with tokenising and without loading the model.
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from harness import serve, show, side

MODELS = ("all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2")
MAX_LENGTH = 256


def timed(encode: Callable[[Sequence[str]], np.ndarray], texts: Sequence[str]) -> dict[str, Any]:
    encode(["A first call loads the model."])
    started = time.process_time()
    vectors = encode(texts)
    return {"seconds": time.process_time() - started, "vectors": vectors.tolist()}


def ours(model: str, precision: str, texts: list[str]) -> dict[str, Any]:
    from dissensus.datamodules.text import Text
    from dissensus.encoders.embedder import Embedder
    from dissensus.foundation.quiet import quieten

    quieten()
    embedder = Embedder(model, views=["mean"], max_length=MAX_LENGTH, device="cpu", precision=precision)
    return timed(lambda some: embedder.embed([Text(text) for text in some]), texts)


def theirs(model: str, precision: str, texts: list[str]) -> dict[str, Any]:
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": precision})
    encoder.max_seq_length = MAX_LENGTH
    return timed(encoder.encode, texts)


def training_texts(data: str, count: int) -> list[str]:
    from dissensus.pipeline.composing import compose
    from dissensus.pipeline.data import RunData
    from dissensus.sweeps.jobs import plain

    items = RunData.read(plain(compose([f"data={data}", "experiment=auto"]))).main.train
    return list(dict.fromkeys(item.fields[-1] for item in items))[:count]


def compare(model: str, precision: str, texts: list[str], python: str, repeats: int) -> None:
    arguments = {"model": model, "precision": precision, "texts": texts}
    turns = [
        (side("encoding.py", "ours", **arguments), side("encoding.py", "theirs", python, **arguments))
        for _ in range(repeats)
    ]
    own, peer = (len(texts) / min(run["seconds"] for run in runs) for runs in zip(*turns, strict=True))
    one, other = (run["vectors"] / np.linalg.norm(run["vectors"], axis=1, keepdims=True) for run in turns[0])
    sizes = " against ".join(f"{run['megabytes'] / 1024:.1f}" for run in turns[0])
    show(
        f"{model}, {precision}",
        f"{own / peer:.2f}x, {own:.0f} against {peer:.0f} texts a second, {sizes} GB, "
        f"lowest cosine {(one * other).sum(1).min():.6f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default=sys.executable, help="of an environment made from recipe_peers.txt")
    parser.add_argument("--models", nargs="+", default=[f"sentence-transformers/{name}" for name in MODELS])
    parser.add_argument("--precisions", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--data", default="md_agreement")
    parser.add_argument("--texts", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=2, help="each side's fastest counts")
    options = parser.parse_args()
    texts = training_texts(options.data, options.texts)
    for model in options.models:
        for precision in options.precisions:
            compare(model, precision, texts, options.python, options.repeats)


if __name__ == "__main__":
    if sys.argv[1:] in (["ours"], ["theirs"]):
        serve(ours, theirs)
    else:
        main()
