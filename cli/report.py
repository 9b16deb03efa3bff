"""``dissensus report``."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.cli.options import AsJson, print_json


def report(
    folder: Path,
    output: Annotated[Path | None, typer.Option(help="The folder to write to. By default FOLDER.")] = None,
    against: Annotated[str | None, typer.Option(help="Measure gaps from this system, not from the best.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare the runs and sweeps in a folder, as HTML, Markdown and LaTeX."""
    from dissensus.evaluation.reports.comparison import write_comparison

    written = write_comparison(folder, output or folder, against)
    if as_json:
        print_json(
            {
                "html": str(written.page),
                "tables": [{key: t[key] for key in ("title", "systems")} for t in written.tables],
            }
        )
    else:
        print(f"{written.markdown}\nReport: {written.page}")
