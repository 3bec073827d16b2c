"""From the text of a model to a checked model, with every mistake reported at once."""

from hazardlang.check.checker import check, check_report
from hazardlang.check.model import CheckedModel
from hazardlang.syntax.source import read_source

__all__ = ["CheckedModel", "check", "check_report", "read_source"]
