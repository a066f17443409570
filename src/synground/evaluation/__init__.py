"""Score a model or a prediction file on a labelled set, and audit it for leakage."""

from synground.evaluation.bootstrap import Estimate
from synground.evaluation.grounding.result import Grounding
from synground.evaluation.grounding.run import evaluate_sentences
from synground.evaluation.predictions import Predictions
from synground.evaluation.result import Evaluation
from synground.evaluation.run import evaluate
from synground.evaluation.segments import SegmentScores, evaluate_segments
from synground.evaluation.wordings import read_wordings

__all__ = [
    "Estimate",
    "Evaluation",
    "Grounding",
    "Predictions",
    "SegmentScores",
    "evaluate",
    "evaluate_segments",
    "evaluate_sentences",
    "read_wordings",
]
