"""Extraction and summaries by Claude."""

from turnlog.streams.claude.model import Claude

__all__ = ["Claude"]
