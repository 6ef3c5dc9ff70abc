"""Extraction and summaries by Claude."""
