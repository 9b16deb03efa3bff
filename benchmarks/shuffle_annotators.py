"""A copy of a LeWiDi file in which the votes are the same, and who gave them is drawn anew.

python benchmarks/shuffle_annotators.py CSC_train.json shuffled.json
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np


def shuffle(source: Path, target: Path, seed: int = 0) -> None:
    """Everyone stays about as busy as they were."""
    items, random = json.loads(source.read_text(encoding="utf-8")), np.random.default_rng(seed)
    busy = Counter(name.strip() for item in items.values() for name in item["annotations"])
    names, chances = list(busy), np.array(list(busy.values())) / busy.total()
    for item in items.values():
        drawn = random.choice(names, len(item["annotations"]), replace=False, p=chances).tolist()
        item.update(annotators=",".join(drawn), annotations=dict(zip(drawn, item["annotations"].values(), strict=True)))
    target.write_text(json.dumps(items), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    shuffle(**vars(parser.parse_args()))
