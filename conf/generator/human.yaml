# The annotators' explanations, without labels, authors or order. Results are on the explained track.
_target_: dissensus.entropy.HumanExplainer
