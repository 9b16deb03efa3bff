"""Metrics, official scorers, significance and reports. Nothing here imports torch."""

from dissensus.evaluation.agreement import describe, fleiss_kappa, krippendorff_alpha
from dissensus.evaluation.gold import Gold
from dissensus.evaluation.metrics import official_metric, score
from dissensus.evaluation.summary import summarise

__all__ = ["Gold", "describe", "fleiss_kappa", "krippendorff_alpha", "official_metric", "score", "summarise"]
