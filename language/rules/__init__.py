"""The offline English extractor."""

from turnlog.language.rules.extractor import RulesExtractor

__all__ = ["RulesExtractor"]
