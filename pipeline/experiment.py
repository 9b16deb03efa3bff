"""One run from config to run folder."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pytorch_lightning import Trainer

from dissensus.datamodules import DataSource, Item, Partition, read_corpus
from dissensus.datamodules.sources import locate
from dissensus.datamodules.splits import without_held_out
from dissensus.entropy.explainers import export_explanations
from dissensus.evaluation import Gold, score
from dissensus.evaluation.runs import HISTORY, METRICS
from dissensus.evaluation.summary import constant_baseline
from dissensus.foundation import world
from dissensus.foundation.console import say
from dissensus.foundation.errors import listing, require
from dissensus.foundation.files import read_json, write_json, write_jsonl
from dissensus.foundation.quiet import quieten
from dissensus.pipeline import distributed, results
from dissensus.pipeline.callbacks import Epoch
from dissensus.pipeline.choices import settle
from dissensus.pipeline.fitting import Context
from dissensus.pipeline.job import Job
from dissensus.pipeline.run_folder import claim, describe_run
from dissensus.pipeline.saved_model import save_system
from dissensus.pipeline.settings import Config, ExtraSettings, RunSettings
from dissensus.pipeline.store import StageStore
from dissensus.pipeline.system import Fitted, Predicted, System
from dissensus.pipeline.tracking import Pruned, Tracker, tracking
from dissensus.pipeline.validation import build, check_keys, check_pair, check_section

ShouldPrune = Callable[[int, float], bool]


def check_config(config: Config) -> None:
    """Whatever can be refused without data or models."""
    check_keys(config)
    check_section(config["trainer"], Trainer, "trainer")
    check_pair(config)
    epochs = config["trainer"]["max_epochs"]
    require(isinstance(epochs, int) and epochs > 0, "trainer.max_epochs must be a whole number from 1.")


def run(job: Job, should_prune: ShouldPrune | None = None) -> dict[str, float]:
    """Run the job in this process, as one of its ranks, and return its metrics.

    ``should_prune`` is told each step's validation score, on rank 0. A step is an epoch, or with folds a fold.
    """
    quieten()
    check_config(job.config)
    return _Experiment(job, should_prune).run()


class _Experiment:
    def __init__(self, job: Job, should_prune: ShouldPrune | None) -> None:
        self.job, self.should_prune = job, should_prune
        device = distributed.join(job.config["trainer"])
        self.folder = Path(world.broadcast(job.folder))
        self.source = DataSource(**build(job.config["data"]))
        self.corpus = self.source.read()
        self.space = self.corpus.space
        self.config = settle(job.config, self.corpus)
        self.settings = RunSettings(**self.config["run"])
        self.main, self.folds = self.source.partitions(self.corpus)
        store = StageStore()
        checkpoints = self.folder / "checkpoints" if self.settings.artifacts else None
        cache = distributed.ShardedCache(store) if world.size() > 1 else store
        self.context = Context(cache, device, checkpoints, self._on_epoch)
        self.writes = self.settings.artifacts and world.rank() == 0
        self.tracker = Tracker()
        self.metrics: dict[str, float] = {}
        self.history: dict[str, list[Epoch]] = {}

    def run(self) -> dict[str, float]:
        job, main = self.job, self.main
        system = System(self.config, self.space, self.context)
        system.recipe()
        self.extra, files = self._read_extra()
        tested = main.test if self.settings.test and not self.folds else []
        system.features.check(main.train + main.val + tested)
        facts = {"track": system.features.track, "overrides": job.overrides, "choices": job.choices, "group": job.group}
        with claim(self.folder, self.config, describe_run(self.config, self.corpus, files, **facts)):
            if world.broadcast((self.folder / METRICS).exists()):
                say(f"{self.folder} is finished already.")
                return world.broadcast(None if world.rank() else read_json(self.folder / METRICS))
            self._introduce()
            with tracking(self.config, self.folder, job.choices, job.group) as self.tracker:
                if self.folds:
                    self._cross_validate()
                else:
                    self._train_and_test(system, tested)
                if world.rank() == 0:
                    self._finish()
        return self.metrics

    def _introduce(self) -> None:
        for note in self.corpus.notes[:10]:
            say(note)
        main = self.main
        if idle := sum(not item.labelled and item.split != "test" for item in self.corpus.items):
            say(f"{idle} items have no votes and are left out. `dissensus predict` can label them afterwards.")
        sizes = f"{len(main.train)} train, {len(main.val)} validation, {len(main.test)} test"
        if self.folds:
            sizes = f"{len(self.folds)} folds over {len(main.train) + len(main.val)} items; the test split is not used"
        say(f"Labels: {listing(self.space.labels)}. Split: {sizes}. Run folder: {self.folder}")

    def _read_extra(self) -> tuple[list[Item], list[Path]]:
        """The extra items, and the files that the run reads besides the corpus."""
        extra = ExtraSettings(**build(self.config.get("extra") or {}))
        paths = [locate(file) for file in extra.files]
        items = []
        for path in paths:
            corpus = (extra.reader or read_corpus)(path)
            require(
                set(corpus.space.labels) <= set(self.space.labels),
                f"The extra data {path} has the labels {listing(corpus.space.labels)}, not {listing(self.space.labels)}.",
            )
            items += [item for item in corpus.items if item.labelled]
        if (
            self.source.gold_explanations
            and self.config["model"]["use_entropy"]
            and self.config["entailment"]["finetune"]
        ):
            paths += [locate(self.source.gold_explanations)] * (self.config["model"]["family"] == "fusion")
        return items, paths

    def _fit(self, system: System, data: Partition, name: str) -> Fitted:
        extra, same, related = without_held_out(self.extra, data.val + data.test + self.main.test)
        if self.extra:
            say(
                f"Extra data: kept {len(extra)} rows; dropped {same} held-out items and {related} more with their contexts."
            )
        fitted = system.fit(data, self.source, extra, name)
        self.history[name] = fitted.history
        if self.extra:
            fitted.scores.update({"extra/kept": len(extra), "extra/dropped": same + related})
        if "entailment/accuracy_after" in fitted.scores:
            changes = [
                f"{metric} {fitted.scores[f'entailment/{metric}_before']:.3f} → {fitted.scores[f'entailment/{metric}_after']:.3f}"
                for metric in ("accuracy", "macro_f1")
            ]
            say(
                f"Entailment fine-tuning, on {fitted.scores['entailment/held_out_pairs']} held-out pairs: {listing(changes)}"
            )
        return fitted

    def _train_and_test(self, system: System, tested: list[Item]) -> None:
        main = self.main
        fitted = self._fit(system, main, "model")
        self.metrics.update(fitted.scores)
        baseline = constant_baseline(Gold.of(main.train, self.space))
        splits = {"val": (main.val, fitted.val)}
        if tested:
            splits["test"] = tested, system.predict(tested)
        for split, (items, predicted) in splits.items():
            if items:
                self._score(split, items, predicted, np.tile(baseline, (len(items), 1)))
        if not self.writes:
            return
        shutil.rmtree(self.folder / "model", ignore_errors=True)  # Left by this run if it was killed after saving.
        save_system(system, self.folder / "model")
        if fitted.train_measurements and system.features.prompt:
            items = [*main.train, *(item for part, _ in splits.values() for item in part)]
            measured = [
                *fitted.train_measurements,
                *(one for _, part in splits.values() for one in part.measurements or []),
            ]
            source = f"model-generated by {self.config['generator'].get('name')}"
            export_explanations(self.folder / "explanations.jsonl", items, [one.samples for one in measured], source)

    def _cross_validate(self) -> None:
        monitor, pool = self.config["model"]["monitor"], self.main.train + self.main.val
        place = {id(item): at for at, item in enumerate(pool)}
        rates, baseline = np.empty((2, len(pool), len(self.space)))
        measurements, scores = {}, []
        for number, fold in enumerate(self.folds):
            system = System(self.config, self.space, self.context)
            fitted = self._fit(system, fold, f"fold{number}")
            predicted = system.predict(fold.test)
            rows = [place[id(item)] for item in fold.test]
            rates[rows], baseline[rows] = predicted.rates, constant_baseline(Gold.of(fold.train, self.space))
            measurements.update(zip(rows, predicted.measurements or [], strict=False))
            scores.append(score(predicted.rates, Gold.of(fold.test, self.space))[monitor])
            self.metrics.update(
                {f"fold{number}/{name}": value for name, value in {**fitted.scores, monitor: scores[-1]}.items()}
            )
            self._offer_pruning(number, float(np.mean(scores)))
        self._score("cv", pool, Predicted(rates, [measurements[at] for at in sorted(measurements)]), baseline)

    def _score(self, split: str, items: Sequence[Item], predicted: Predicted, baseline: np.ndarray) -> None:
        labelled = [at for at, item in enumerate(items) if item.labelled]
        if labelled:
            gold = Gold.of([items[at] for at in labelled], self.space)
            scored = predicted.rates[labelled], gold, baseline[labelled]
            self.metrics.update(results.score_split(split, *scored, self.source.merged, self.settings.artifacts))
        if self.writes:
            results.write_split(self.folder, split, items, predicted.rates, self.space, self.corpus.task)
            if predicted.measurements:
                write_jsonl(
                    self.folder / "clusters" / f"{split}.jsonl", (one.as_dict() for one in predicted.measurements)
                )

    def _finish(self) -> None:
        write_json(self.folder / HISTORY, self.history)
        if self.writes:
            from dissensus.evaluation.reports.run import write_run_report

            write_run_report(self.folder, self.metrics)
        self.tracker.results(self.metrics, self.folder)
        write_json(self.folder / METRICS, self.metrics)  # Last, as it marks the run as finished.
        shutil.rmtree(self.folder / "checkpoints", ignore_errors=True)

    def _on_epoch(self, name: str, epoch: Epoch) -> None:
        self.tracker.epoch(name, epoch)
        key = f"val/{self.config['model']['monitor']}"
        if name == "model" and key in epoch:
            self._offer_pruning(int(epoch["epoch"]), epoch[key])

    def _offer_pruning(self, step: int, value: float) -> None:
        if self.should_prune and world.broadcast(world.rank() == 0 and self.should_prune(step, value)):
            raise Pruned
