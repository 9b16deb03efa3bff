# A run's explanations.jsonl: generator=file generator.path=FILE
_target_: dissensus.entropy.FileExplainer
path: ???
