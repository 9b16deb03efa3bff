"""Naming data sets, and naming systems by what sets them apart."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from dissensus.evaluation.runs import Run
from dissensus.evaluation.systems import DATA_PATHS, Benchmark, Result, System, checksums, override_key
from dissensus.evaluation.wording import short_names
from dissensus.foundation.cache import digest
from dissensus.foundation.errors import UserError, listing, require


def picks_data(override: str) -> bool:
    return override_key(override) in ("data", *DATA_PATHS)


def training_file(run: Run) -> str:
    """The checksum of the run's main file of votes, which is the same however the file was split."""
    return next(iter(run.record.get("data", {}).values()), run.data_name)


def name_data(benchmarks: Sequence[Benchmark]) -> None:
    """By all the files that its runs trained on. Different items under one name get a number."""
    names = _file_names([result.run for benchmark in benchmarks for result in benchmark.results])
    item_sets: dict[tuple[str, str], list[str]] = defaultdict(list)
    for benchmark in benchmarks:
        name = listing(sorted({names[training_file(result.run)] for result in benchmark.results}), 3)
        namesakes = item_sets[name, benchmark.split]
        if benchmark.items_key not in namesakes:
            namesakes.append(benchmark.items_key)
        number = namesakes.index(benchmark.items_key) + 1
        benchmark.data = name if number == 1 else f"{name} ({number})"


def name_systems(benchmarks: Sequence[Benchmark], folder: Path) -> None:
    """By the overrides that the others lack, with long numbers rounded. ``folder`` is the one that holds the runs."""
    in_table: dict[System, list[str]] = {}
    as_method: dict[System, frozenset[str]] = {}
    for benchmark in benchmarks:
        idle = _paths_to_the_same_data(benchmark.results)
        overrides = {system: system.results[0].overrides - idle for system in benchmark.systems}
        in_table.update(_distinguishing(overrides))
        of_data = {one for one in _shared(overrides.values()) if override_key(one).split(".")[0] == "data"}
        as_method.update({system: own - of_data for system, own in overrides.items()})
    across = _distinguishing(as_method)
    for system, remark in _code_remarks(across).items():
        in_table[system].append(remark)
        across[system].append(remark)
    for benchmark in benchmarks:
        namesakes = Counter(tuple(in_table[system]) for system in benchmark.systems)
        for system in [one for one in benchmark.systems if namesakes[tuple(in_table[one])] > 1]:
            remark = f"({system.runs[0].folder.relative_to(folder)})"
            in_table[system].append(remark)
            across[system].append(remark)
    short = short_names(" ".join(parts) for parts in (*in_table.values(), *across.values()))
    for system, parts in across.items():
        name, method = " ".join(in_table[system]), " ".join(parts)
        system.name, system.method, system.method_parts = short[name], short[method], tuple(parts)
        system.known_as = {name, method, system.name, system.method}


def rename(benchmarks: Sequence[Benchmark], options: Sequence[str]) -> None:
    """Give the new names that these ``OLD=NEW`` ask for. ``OLD`` is a system, a data set, or an override in names."""
    systems = [system for benchmark in benchmarks for system in benchmark.systems]
    whole = {*(name for system in systems for name in system.known_as), *(one.data for one in benchmarks)}
    parts = {part for system in systems for part in system.method_parts} - whole
    renamed = dict(_old_and_new(option, whole | parts) for option in options)
    for system in systems:
        for old in parts.intersection(renamed, system.method_parts):
            system.method_parts = tuple(renamed[old] if part == old else part for part in system.method_parts)
            names = (
                f" {name} ".replace(f" {old} ", f" {renamed[old]} ").strip() for name in (system.name, system.method)
            )
            system.name, system.method = names
    for benchmark in benchmarks:
        benchmark.data = renamed.get(benchmark.data, benchmark.data)
        for old, new in renamed.items():
            if named := benchmark.system(old):
                named.name = named.method = new
        for system in benchmark.systems:
            system.known_as.add(system.name)
        twice = [name for name, count in Counter(system.name for system in benchmark.systems).items() if count > 1]
        require(not twice, f"Two systems would have the name {listing(twice)}. Change --name or --add.")


def _old_and_new(option: str, known: Collection[str]) -> tuple[str, str]:
    """Names hold equals signs themselves, so the old one is the longest known name that the option starts with."""
    for old in sorted(known, key=len, reverse=True):
        if option.startswith(f"{old}=") and (new := option.removeprefix(f"{old}=").strip()):
            return old, new
    raise UserError(f"--name takes OLD=NEW, and {option!r} starts with none of: {listing(sorted(known), 40)}.")


def _file_names(runs: Sequence[Run]) -> dict[str, str]:
    """For each training file, its data set's name. Files of one name in different folders also get the folder's."""
    firsts = {training_file(run): run for run in reversed(runs)}
    paths = {file: Path(next(iter(run.record.get("data", {})), "")) for file, run in firsts.items()}
    names = {}
    for file, run in firsts.items():
        folders = {paths[other].parent.name for other in firsts if firsts[other].data_name == run.data_name}
        folder = paths[file].parent.name
        names[file] = f"{folder}/{run.data_name}" if folder and len(folders) > 1 else run.data_name
    return names


def _shared(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset.intersection(*(list(sets) or [frozenset()]))


def _paths_to_the_same_data(results: Sequence[Result]) -> set[str]:
    contents = {checksums(result.run) for result in results}
    paths = {one for result in results for one in result.overrides if override_key(one) in DATA_PATHS}
    return paths if len(contents) == 1 and all(contents) else set()


def _distinguishing(overrides: dict[System, frozenset[str]]) -> dict[System, list[str]]:
    """What each does not share with all the others. A ``for_each`` study is set apart from its like, by its keys."""
    for_each = {system: study.for_each for system in overrides if (study := system.results[0].study) and study.for_each}
    shared, shared_by_studies = _shared(overrides.values()), _shared(overrides[system] for system in for_each)
    parts = {}
    for system, own in overrides.items():
        named_by = own - shared
        if system in for_each:
            keys = {override_key(one) for one in for_each[system] if not picks_data(one)}
            typed = {one for one in for_each[system] if override_key(one) in keys}
            named_by = frozenset(typed | {one for one in own - shared_by_studies if override_key(one) not in keys})
        experiment = system.runs[0].record["choices"].get("experiment")
        parts[system] = sorted(named_by) or [f"experiment={experiment}" if experiment else "own config"]
    return parts


def _code_remarks(names: dict[System, list[str]]) -> dict[System, str]:
    """For namesakes that ran different versions of a user's module, on any data set, which version each ran."""
    versions: dict[tuple[str, ...], set[str]] = defaultdict(set)
    modules = {system: system.runs[0].record.get("modules", {}) for system in names}
    for system, parts in names.items():
        for module, checksum in modules[system].items():
            versions[*parts, module].add(checksum)
    edited = {
        system: [checksum for module, checksum in modules[system].items() if len(versions[*parts, module]) > 1]
        for system, parts in names.items()
    }
    return {system: f"(code {digest(own)[:6]})" for system, own in edited.items() if own}
