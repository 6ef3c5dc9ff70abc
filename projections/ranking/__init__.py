"""Ranking of one user's memory, in memory. Nothing here does I/O or reads a clock."""

from turnlog.projections.ranking.document import Document, passage
from turnlog.projections.ranking.index import Index
from turnlog.projections.ranking.query import Query
from turnlog.projections.ranking.scores import Scores
from turnlog.projections.ranking.weights import Weights
from turnlog.projections.ranking.words import terms

__all__ = ["Document", "Index", "Query", "Scores", "Weights", "passage", "terms"]
