# distribution, or regression for multi-choice votes.
_target_: auto
