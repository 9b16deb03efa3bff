"""The report on a folder of runs or a sweep: HTML, Markdown and LaTeX."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dissensus.evaluation.comparison import Comparison, compare
from dissensus.evaluation.reports import plots
from dissensus.evaluation.reports.pages import number, write_page
from dissensus.evaluation.runs import RECORD, find_runs
from dissensus.evaluation.significance import interval
from dissensus.foundation.errors import listing, require
from dissensus.foundation.files import read_json, write_text

SWEEP_FILE = "sweep.json"
LEGEND = (
    "Means over runs, with 95% bootstrap intervals over items; sd is the spread between runs, and gap the paired "
    "difference from the row that has none. Marks compare a row with the one above by paired t-tests, Holm-corrected "
    "over the table: * every label differs, † at least one does."
)
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "†": r"$\dagger$", "–": "--"}
LATEX.update(
    {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}, **{mark: "\\" + mark for mark in "&%$#_{}"}
)


@dataclass(frozen=True)
class Report:
    page: Path
    markdown: str
    tables: list[dict[str, Any]]


def write_comparison(folder: Path, output: Path, against: str | None = None) -> Report:
    """Gaps are measured from the system named ``against``, and in a table without it from the best."""
    comparisons = compare(find_runs(folder))
    sweeps = [_sweep(path) for path in sorted(folder.rglob(SWEEP_FILE))]
    require(comparisons or sweeps, f"{folder} holds no finished run with scores, and no sweep.")
    names = sorted({contender.name for comparison in comparisons for contender in comparison.contenders})
    require(against in (None, *names), f"No system is named {against!r}. There are: {listing(names)}.")
    tables = [_table(comparison, against) for comparison in comparisons]
    markdown = "\n".join(map(_markdown, tables))
    page = output / ("comparison.html" if (output / RECORD).exists() else "report.html")  # A run has its own report.
    charts = [_chart(comparison) for comparison in comparisons]
    write_page(
        page, "comparison.html", title=folder.resolve().name, tables=tables, charts=charts, sweeps=sweeps, legend=LEGEND
    )
    write_text(output / "report.md", f"{markdown}\n{LEGEND}\n")
    write_text(output / "report.tex", "% Needs \\usepackage{booktabs}\n" + "\n".join(map(_latex, tables)))
    return Report(page, markdown, tables)


def _table(comparison: Comparison, against: str | None) -> dict[str, Any]:
    metric, space = comparison.metric, comparison.contenders[0].gold.space
    others = (
        [f"manhattan/{label}" for label in space.labels]
        if space.kind == "multi"
        else ["kl", "macro_f1", "micro_f1", "hard_cross_entropy"]
    )
    reference = next((one for one in comparison.contenders if one.name == against), comparison.contenders[0])
    rows, systems = [], []
    for contender, mark in zip(comparison.contenders, comparison.marks, strict=True):
        values = {
            name: (float(contender.scores[name].mean()), *interval(contender.draws[name])) for name in [metric, *others]
        }
        runs, gap = len(contender.predictions), comparison.gap(contender, reference)
        spread = float(contender.scores[metric].std(ddof=1)) if runs > 1 else None
        first, *rest = map(_with_interval, values.values())
        rows.append(
            [
                contender.name,
                str(runs),
                f"{first} {mark}".strip(),
                number(spread),
                "–" if contender is reference else _with_interval(gap),
                *rest,
            ]
        )
        systems.append({"name": contender.name, "runs": runs, "scores": values, "sd": spread, "gap": gap, "mark": mark})
    header = ["system", "runs", metric, "sd", "gap", *others]
    return {"title": comparison.title, "header": header, "rows": rows, "systems": systems}


def _with_interval(values: tuple[float, ...]) -> str:
    return "{} [{}, {}]".format(*map(number, values))


def _chart(comparison: Comparison) -> str:
    contenders, metric = comparison.contenders, comparison.metric
    means = [float(contender.scores[metric].mean()) for contender in contenders]
    intervals = [interval(contender.draws[metric]) for contender in contenders]
    return plots.as_data_uri(plots.bars([one.name for one in contenders], means, metric, intervals, comparison.marks))


def _sweep(path: Path) -> dict[str, Any]:
    sweep = read_json(path)
    finished = [trial for trial in sweep["trials"] if trial["state"] == "complete"]
    figures = []
    if finished:
        figures.append(
            plots.sweep_history([t["number"] for t in finished], [t["value"] for t in finished], sweep["maximise"])
        )
    if importances := sweep["importances"]:
        figures.append(plots.bars(list(importances), list(importances.values()), "importance"))
    return {
        "name": path.resolve().parent.name,
        "states": Counter(trial["state"] for trial in sweep["trials"]),
        "images": list(map(plots.as_data_uri, figures)),
        "best": sorted(finished, key=lambda trial: trial["value"], reverse=sweep["maximise"])[:5],
        "failed": [trial for trial in sweep["trials"] if trial["cause"]],
    }


def _markdown(table: dict[str, Any]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"[|<>`\\]|\](?=\()", r"\\\g<0>", cell) for cell in cells) + " |\n"

    return f"### {table['title']}\n\n" + "".join(
        map(line, [table["header"], ["---"] * len(table["header"]), *table["rows"]])
    )


def _latex(table: dict[str, Any]) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join("".join(LATEX.get(mark, mark) for mark in cell) for cell in cells) + " \\\\\n"

    start = f"% {table['title']}\n\\begin{{tabular}}{{l{'r' * (len(table['header']) - 1)}}}\n\\toprule\n"
    return (
        f"{start}{line(table['header'])}\\midrule\n{''.join(map(line, table['rows']))}\\bottomrule\n\\end{{tabular}}\n"
    )
