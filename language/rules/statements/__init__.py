"""A clause grammar for figures, names and endings, whatever they are of."""
