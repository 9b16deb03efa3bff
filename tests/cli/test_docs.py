"""The manual's commands. Those on own data run, with tiny models under the real names. The rest must compose."""

import json
import re
import shlex
import subprocess
import sys

import pytest
import tiny_models
from helpers import ROOT, command, environment, review_rows, write_rows
from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser

from dissensus.cli.train import _completed
from dissensus.pipeline.experiment import check_config
from dissensus.sweeps.jobs import plain

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = ["own-data.md", "entropy.md", "extending.md"]
STAND_INS = {
    "sentence-transformers/all-MiniLM-L6-v2": "roberta",
    "cross-encoder/nli-MiniLM2-L6-H768": "nli",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "llama",
}


def blocks(page):
    return re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text(), re.DOTALL | re.MULTILINE)


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words and words[0].endswith("dissensus")]


@pytest.mark.parametrize("name", RUNNABLE)
def test_the_page_runs_from_top_to_bottom(name, tiny, tmp_path):
    header, *rows = review_rows(42)
    write_rows(tmp_path / "votes.csv", [header, *rows[:30]])
    write_rows(tmp_path / "round2.csv", [header, *rows[30:]])
    write_rows(tmp_path / "new.csv", [["text"], ["The food was good."]])
    write_rows(tmp_path / "questions.csv", [["question"], ["Why?"]])
    (tmp_path / "answers.jsonl").write_text(json.dumps({"id": "q1", "samples": ["Paris.", "It is Paris."]}))
    hub = tiny_models.as_hub(tmp_path / "hub", {model: tiny / folder for model, folder in STAND_INS.items()})
    options = {"env": environment(HF_HUB_CACHE=hub, HF_HUB_OFFLINE=1)}
    outputs = []
    for language, title, text in blocks(ROOT / "docs" / name):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text)
        elif language == "python":
            outputs.append(subprocess.check_output([sys.executable, "-c", text], text=True, **options))
        else:
            done = [command(*words, **options) for words in commands(text) if "generator=openai" not in words]
            outputs += [one.stdout + one.stderr for one in done]
    assert len(outputs) > 1 and all(outputs) and "Warning" not in "".join(outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_training_commands_compose_and_links_resolve(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()
    for words in (words for language, _, text in blocks(page) if language == "sh" for words in commands(text)):
        if words[0] == "train" and not any(
            word.startswith(("--config-dir", "resume=", "data.reader")) for word in words
        ):
            parsed = OverridesParser.create().parse_overrides([word for word in _completed(words[1:]) if word != "-m"])
            overrides = [
                f"{one.key_or_group}={next(one.sweep_string_iterator())}" if one.is_sweep_override() else one.input_line
                for one in parsed
                if not one.is_interval_sweep()
            ]
            with initialize_config_module("dissensus.conf", version_base="1.3"):
                check_config(plain(compose("config", overrides)))
