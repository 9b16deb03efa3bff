"""How the command line scales: start-up, ``inspect`` and ``predict``."""

import random
from pathlib import Path

from harness import COMMAND, measure, show


def startup() -> None:
    show("dissensus --help", f"{min(measure([COMMAND, '--help']).seconds for _ in range(3)):.2f} s", "under 1 s")


def _votes(path: Path, items: int, voters: int) -> Path:
    draw = random.Random(0)
    with path.open("w") as file:
        file.write("id,text,annotator,label\n")
        for item in range(items):
            text = f"an invented post number {item} about nothing much"
            file.writelines(f"{item},{text},w{who},{draw.choice('abc')}\n" for who in draw.sample(range(500), voters))
    return path


def inspect(folder: Path) -> None:
    small, large = (
        measure([COMMAND, "inspect", _votes(folder / "v.csv", n // 5, 5), "--json"]) for n in (10**5, 10**6)
    )
    value = f"{large.seconds / small.seconds:.1f}x the time ({large.seconds:.1f} s), {large.megabytes:.0f} MB"
    show("inspect, a million votes against 100,000", value, "about 10x, under 1 GB")


def predict(folder: Path, encoder: str) -> None:
    overrides = f"data.path={_votes(folder / 'v.csv', 60, 3)}", f"encoder.name={encoder}", "trainer.max_epochs=1"
    measure([COMMAND, "train", *overrides, f"hydra.run.dir={folder / 'run'}"])
    runs = []
    for rows in (10**4, 10**5):
        (folder / "new.csv").write_text("id,text\n" + "".join(f"{row},post {row}\n" for row in range(rows)))
        runs.append(measure([COMMAND, "predict", folder / "run", folder / "new.csv", "--output", folder / "out.csv"]))
    value = f"{runs[1].megabytes / runs[0].megabytes:.2f}x the memory ({runs[1].megabytes:.0f} MB)"
    show("predict, 100,000 rows against 10,000", value, "about 1x")
