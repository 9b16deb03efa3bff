# What generator=smollm2 gives for the 488 VariErrNLI items. Model-generated.
_target_: dissensus.entropy.FileExplainer
path: bundled:varierr_explanations.jsonl.gz
