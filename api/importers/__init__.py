"""Reading conversations from users' files."""

from turnlog.importers.reader import read_turns
from turnlog.importers.records import Options, Problem, Row

__all__ = ["Options", "Problem", "Row", "read_turns"]
