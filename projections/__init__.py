"""What is folded from the log: facts, tables, episodes and recall."""
