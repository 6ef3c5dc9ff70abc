"""Contexts as formats 1 and 2 served them. Their records leave the wording to this code."""
