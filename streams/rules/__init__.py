"""The offline English extractor."""
