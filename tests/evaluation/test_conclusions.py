"""What ``report`` concludes from run folders, and how it shows that."""

import json
import shutil

import pytest
from helpers import jsonl
from run_folders import SCALE, write_run

from dissensus.evaluation import summarise
from dissensus.evaluation.reports.tables import Cell, ReportTable
from dissensus.evaluation.runs import Run

pytestmark = pytest.mark.usefixtures("drawn")


def test_the_verdict_is_short_and_comes_first_in_every_format(runs, report, cli, tmp_path):
    runs("loss=kl", skill=0.8), runs("loss=mse", skill=0.4)
    table, rows = report()
    assert table["verdict"] == "On reviews (test), loss=kl is better than loss=mse."
    assert table["detail"].startswith("Soft cross-entropy on test, blind track, 40 items: the gap is -0.")
    assert [rows[name]["verdict"] for name in ("loss=kl", "loss=mse", "constant")] == [None, "worse", "worse"]
    assert rows["loss=mse"]["mark"] == "*" and rows["loss=mse"]["covers_seeds"]
    assert (tmp_path / "runs" / "report.md").read_text().startswith(table["verdict"])
    assert table["verdict"] in (tmp_path / "runs" / "report.tex").read_text()
    page = (tmp_path / "runs" / "report.html").read_text()
    assert page.index("<b>is better than</b>") < page.index("<table")
    printed = cli("report", "runs", "--against", "loss=kl")
    assert "loss=mse is worse than loss=kl" in printed and "Soft cross-entropy ↓" in printed and "Macro-F1 ↑" in printed


@pytest.mark.slow
def test_the_verdict_is_about_the_system_that_is_named(runs, report, cli):
    runs("loss=kl", skill=0.8), runs("loss=mse", skill=0.5), runs("loss=mine", skill=0.2)
    table, _ = report("--compare", "loss=mine")
    assert "loss=mine is worse than loss=kl" in table["verdict"] and table["pair"] == ["loss=mine", "loss=kl"]
    assert (
        "loss=mse is better than loss=mine" in report("--compare", "loss=mse", "--against", "loss=mine")[0]["verdict"]
    )
    assert "same system" in cli("report", "runs", "--compare", "loss=kl", "--against", "loss=kl", fails=True)


def test_long_numbers_in_names_are_rounded_as_far_as_they_stay_apart(runs, report):
    exact = "lr=0.00031415926535897931"
    runs(exact, seeds=[0]), runs("lr=2.7182818284590452e-05", seeds=[0]), runs("lr=0.0001", seeds=[0])
    table, rows = report("--against", exact)
    assert {row["name"] for row in table["systems"]} == {"lr=0.000314", "lr=2.72e-05", "lr=0.0001"}
    assert rows["lr=0.000314"]["gap"] == [0, 0, 0]
    runs("lr=0.00031439", seeds=[0])
    assert {"lr=0.0003142", "Ours"} <= set(report("--name", "lr=0.0003144=Ours")[1])


def test_lucky_seeds_are_no_finding(report, tmp_path):
    for loss, skills in (("kl", (0.5, 0.7, 0.9)), ("mse", (0.4, 0.5, 0.75))):
        for seed, skill in enumerate(skills):
            write_run(tmp_path / "runs" / f"{loss}{seed}", f"loss={loss}", seed=seed, skill=skill)
    table, rows = report()
    estimate, low, high = rows["loss=mse"]["gap"]
    assert low < 0 < estimate < high and rows["loss=mse"]["mark"] == ""
    assert "not distinguishable" in table["verdict"] and "more seeds" in table["detail"]


def test_one_seed_claims_only_the_items_and_its_copies_add_nothing(runs, report, tmp_path):
    for loss, skill in (("kl", 0.8), ("mse", 0.4)):
        (folder,) = runs(f"loss={loss}", seeds=[0], skill=skill)
        shutil.copytree(folder, tmp_path / "runs" / f"{loss}-again")
    table, rows = report()
    assert table["verdict"].endswith("with one seed.") and "over the items alone" in table["detail"]
    assert rows["loss=kl"]["runs"] == 1
    assert not rows["loss=mse"]["covers_seeds"]


def test_the_references_are_rows(runs, report):
    (folder,) = runs("loss=kl", seeds=[0], skill=0.0)
    table, rows = report()
    metrics = json.loads((folder / "metrics.json").read_text())
    assert rows["constant"]["scores"]["kl"][0] == pytest.approx(metrics["test/baseline/kl"])
    assert rows["human reference"]["scores"]["kl"][2] < rows["constant"]["scores"]["kl"][2]
    assert "No better than the constant, beyond noise: experiment=auto." in table["cautions"]


def test_one_runs_interval_is_that_of_its_own_metrics_even_with_no_wrong_answer(runs, report):
    (folder,) = runs("loss=kl", seeds=[0], skill=0.99, items=13)
    rates, gold = Run(folder).scored("test")
    own, shown = summarise(rates, gold), report("--columns", "accuracy")[1]["experiment=auto"]["scores"]
    for name in ("accuracy", "kl", "macro_f1"):
        assert shown[name] == pytest.approx([own[name + end] for end in ("", "_low", "_high")])
    assert shown["accuracy"][1] < 0.85


def test_a_first_format_folder_is_grouped_by_its_texts_and_compared_with_newer_ones(runs, report):
    def width():
        _, low, high = report()[1]["experiment=auto"]["scores"]["kl"]
        return high - low

    (folder,) = runs("loss=kl", seeds=[0], per_context=10)
    grouped = width()
    for split in ("val", "test"):
        path = folder / "gold" / f"{split}.jsonl"
        rows = [{key: row[key] for key in ("id", "text", "rates", "majority", "level")} for row in jsonl(path)]
        path.write_text("\n".join(map(json.dumps, rows)))
        (folder / "gold" / f"{split}_constant.json").unlink()
    table, rows = report()
    assert width() == grouped and "The items fall into only 4 groups, so every interval is rough." in table["cautions"]
    assert rows["constant"]["scores"]["kl"][0] > 0 and "human reference" not in rows
    runs("loss=mse", seeds=[0], per_context=10)
    assert set(report()[1]) == {"loss=kl", "loss=mse", "constant", "human reference"}


def test_every_caution_of_a_run_reaches_every_format(runs, cli, tmp_path):
    runs("loss=kl", seeds=[0], cautions=["All texts leak."], data="tweets")
    runs("loss=kl", seeds=[0], cautions=["The encoder is English.", "Both have this."])
    runs("loss=mse", seeds=[0], cautions=["Both have this."])
    cli("report", "runs")
    for name in ("report.html", "report.md", "tables/by-data-test.tex"):
        text = (tmp_path / "runs" / name).read_text()
        for caution in ("reviews: loss=kl: The encoder is English.", "reviews: Both have", "tweets: All texts leak."):
            assert caution in text


def test_two_versions_of_a_users_module_are_two_systems_on_every_data_set(runs, cli):
    def version(checksum):
        return {"code": checksum, "modules": {"my_loss.py": checksum}}

    runs("loss=mine", seeds=[0, 1], **version("a")), runs("loss=mine", seeds=[2], **version("b"))
    runs("loss=kl", seeds=[0]), runs("loss=kl", seeds=[0], data="tweets")
    runs("loss=mine", seeds=[0], data="tweets", **version("b"))
    found = cli("report", "runs", "--json")
    mine = {row["runs"]: row["name"] for row in found["tables"][0]["systems"] if row["name"] != "loss=kl"}
    assert set(mine) == {1, 2} and all(name.startswith("loss=mine (code ") for name in mine.values())
    assert set(found["ranks"][0]["mean_ranks"]) == {"loss=kl", mine[1]}


def test_distances_score_the_best_guess_and_the_other_metrics_the_probabilities(runs, report):
    (folder,) = runs("decoding=median", seeds=[0], space=SCALE, skill=0.3, guess=0.9)
    runs("decoding=mean", seeds=[0], space=SCALE, skill=0.6)
    table, rows = report()
    metrics, scores = json.loads((folder / "metrics.json").read_text()), rows["decoding=median"]["scores"]
    assert [scores[name][0] for name in ("wasserstein", "kl")] == pytest.approx(
        [metrics["test/wasserstein"], metrics["test/kl"]]
    )
    assert "decoding=median is better than decoding=mean" in table["verdict"]
    assert all(part["scores"][0] < part["scores"][1] for part in table["slices"]) and table["gains"]["decoding=median"]


def test_a_grid_over_training_files_is_titled_by_all_of_them(runs, cli):
    def trained_on(path, data):
        (folder,) = runs(f"data.path={path}".replace("/", "-"), seeds=[0], data=data)
        record = json.loads((folder / "run.json").read_text())
        record |= {"overrides": [f"data.path={path}"], "data": {path: f"checksum of {path}"}}
        (folder / "run.json").write_text(json.dumps(record))

    trained_on("raw.csv", "same test items"), trained_on("cleaned.csv", "same test items")
    trained_on("de/votes.csv", "German"), trained_on("fr/votes.csv", "French"), trained_on("votes.csv", "English")
    assert {table["data"] for table in cli("report", "runs", "--json")["tables"]} == {
        "cleaned, raw",
        "de/votes",
        "fr/votes",
        "votes",
    }


def test_runs_on_an_edited_training_file_are_another_system(runs, report, tmp_path):
    runs("loss=kl", seeds=[0, 1])
    folder = write_run(tmp_path / "runs" / "later", "loss=kl", seed=2)
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps({**record, "data": {"reviews.csv": "another checksum"}}))
    assert sorted(system["runs"] for system in report()[0]["systems"]) == [1, 2]


def test_a_copy_of_the_training_file_is_the_same_data(runs, report):
    for seed, folder in enumerate(runs("loss=kl")):
        path = f"copy{seed}/reviews.csv"
        record = json.loads((folder / "run.json").read_text())
        record |= {"overrides": [f"data.path={path}"], "data": {path: "one checksum"}}
        (folder / "run.json").write_text(json.dumps(record))
        (folder / "config.yaml").write_text(json.dumps({"data": {"path": path}}))
    assert [(system["name"], system["runs"]) for system in report()[0]["systems"]] == [("experiment=auto", 3)]


@pytest.mark.slow
def test_only_ensembles_of_the_same_systems_with_other_seeds_are_repeats(runs, report, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("dissensus.pipeline.ensemble.write_run_report", lambda *_, **__: None)
    kl, mse, soft = runs("loss=kl"), runs("loss=mse"), runs("loss=soft_ce", seeds=[0])
    members = {"a": (kl[0], mse[0]), "b": (kl[1], mse[1]), "overlaps": (kl[0], mse[2]), "other": (kl[2], soft[0])}
    for name, folders in members.items():
        cli("ensemble", *folders, "--output", tmp_path / "runs" / f"x-{name}")
    ensembles = {name.split("(x-")[1]: row["runs"] for name, row in report()[1].items() if "ensemble" in name}
    assert ensembles == {"a)": 2, "overlaps)": 1, "other)": 1}
    assert "another --output" in cli("ensemble", kl[0], mse[0], "--output", kl[1], fails=True)


def test_systems_by_data_sets_under_the_users_names(runs, cli, tmp_path):
    runs("loss=kl", skill=0.8), runs("loss=mse", skill=0.4), runs("loss=kl", data="tweets")
    markdown = cli("report", "runs", "--name", "loss=kl=Ours, α=1", "--name", "tweets=Tweets", "--against", "loss=kl")
    header, _, ours, other = markdown.split("### Systems by data sets: test, blind track\n\n")[1].splitlines()[:4]
    assert header == "| System | reviews, Soft cross-entropy ↓ | Tweets, Soft cross-entropy ↓ |"
    assert ours.startswith("| Ours, α=1 | **") and ours.count("**") == 4
    assert other.startswith("| loss=mse | 0.") and other.endswith("| – |")
    assert r"Ours, $\alpha$=1 & \textbf{" in (tmp_path / "runs" / "report.tex").read_text()
    assert "Systems by data sets" in (tmp_path / "runs" / "report.html").read_text()
    assert "starts with none of" in cli("report", "runs", "--name", "Ours=loss=kl", fails=True)
    assert "Two systems" in cli("report", "runs", "--name", "loss=kl=loss=mse", fails=True)


@pytest.mark.slow
def test_another_metric_ranks_in_its_own_direction(runs, report, cli):
    runs("loss=kl", skill=0.8), runs("loss=mse", skill=0.05)
    table, rows = report("--metric", "macro_f1")
    assert table["systems"][0]["name"] == "loss=kl" and rows["loss=mse"]["verdict"] == "worse"
    assert rows["loss=mse"]["gap"][2] < 0
    table, rows = report("--metric", "entropy_correlation")  # A constant has none, so it is no rival.
    assert rows["constant"]["verdict"] is None and not any("constant" in note for note in table["cautions"])
    assert "needs ordinal votes" in cli("report", "runs", "--metric", "spearman", fails=True)


def test_a_run_selected_by_a_users_metric_is_reported_without_it(runs, cli):
    (folder,) = runs("loss=kl", seeds=[0], monitor="overlap", higher_is_better=True)
    (folder / "metrics.json").write_text(json.dumps({"test/overlap": 0.123}))
    markdown = cli("report", "runs")
    assert "| Overlap ↑ |" in markdown and "| 0.123 |" in markdown


@pytest.mark.parametrize("name", ["report.md", "report.html", "figures/systems-reviews-test.pdf"])
def test_a_report_never_replaces_the_users_file(runs, cli, tmp_path, name):
    runs("loss=kl", seeds=[0]), runs("loss=mse", seeds=[0])
    mine = tmp_path / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("My paper")
    assert name in cli("report", "runs", "--output", "out", fails=True)
    assert [path.read_text() for path in (tmp_path / "out").rglob("*.*")] == ["My paper"]


@pytest.mark.parametrize("name", ["report.html", "tables/systems-reviews-test.tex"])
def test_a_report_replaces_its_own_until_that_is_edited(runs, cli, tmp_path, name):
    runs("loss=kl", seeds=[0])
    cli("report", "runs"), cli("report", "runs", "--decimals", "2")
    edited = tmp_path / "runs" / name
    edited.write_text(edited.read_text().replace("System", "Model"))
    assert "--overwrite" in cli("report", "runs", fails=True) and "Model" in edited.read_text()
    cli("report", "runs", "--overwrite")
    assert "Model" not in edited.read_text()


def test_names_stay_text_in_markdown_and_latex():
    table = ReportTable("t", ["a"], [[Cell("[1] *x* | <b> 50% a_b\n-0.5")]], notes=["n\n\\input{x}"])
    assert r"| [1] \*x\* \| \<b\> 50% a_b, -0.5 |" in table.markdown()
    assert table.latex("t").startswith("% n \\input{x}\n")
    assert r"{}[1] *x* \textbar{} \textless{}b\textgreater{} 50\% a\_b $-$0.5 \\" in table.latex("t")
