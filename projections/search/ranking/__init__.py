"""Ranking of one user's memory, in memory. Nothing here does I/O or reads a clock."""

from turnlog.projections.search.ranking.document import Document
from turnlog.projections.search.ranking.index import Index, claim_terms
from turnlog.projections.search.ranking.query import Query
from turnlog.projections.search.ranking.scores import Scores
from turnlog.projections.search.ranking.weights import Weights

__all__ = ["Document", "Index", "Query", "Scores", "Weights", "claim_terms"]
