"""Ranking one user's episodes against a query."""
