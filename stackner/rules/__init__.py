"""Lists of names, regular expressions and built-in finders. Nothing here loads torch."""

from stackner.rules.finders import FINDERS
from stackner.rules.regexp_tagger import RegexpTagger
from stackner.rules.rules import Rules

__all__ = ["FINDERS", "RegexpTagger", "Rules"]
