"""Splits a sentence into clauses, and reads those that give a figure, a name or an ending."""
