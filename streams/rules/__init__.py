"""The offline English extractor."""

from turnlog.streams.rules.extractor import RulesExtractor

__all__ = ["RulesExtractor"]
