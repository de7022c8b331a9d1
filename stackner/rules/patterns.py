"""A user's regular expression, which is stopped if it runs away."""

import re
from collections.abc import Iterator

import regex

from stackner.errors import CorpusError

Expression = str | re.Pattern[str]

# The seconds that one pattern may take on one text: this many, and one for each 200,000 characters.
_SECONDS, _CHARACTERS_A_SECOND = 2, 200_000
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")


class Pattern:
    """`place` says where it was written, for errors. It labels the text of `group`."""

    def __init__(
        self, expression: Expression, label: str, place: str, ignore_case: bool, group: int = 0
    ) -> None:
        self.label, self._place, self._group = label, place, group
        flags = regex.IGNORECASE if ignore_case else 0
        if isinstance(expression, re.Pattern):
            given = expression.flags  # the two libraries number some flags differently
            flags |= sum(getattr(regex, name) for name in _FLAGS if given & getattr(re, name))
            expression = expression.pattern
        elif isinstance(expression, regex.Pattern):
            flags |= expression.flags
            expression = expression.pattern
        if not isinstance(expression, str) or not expression:
            raise CorpusError(f"{place}: {expression!r} is not a regular expression. Give a str.")
        try:
            self._compiled = regex.compile(expression, flags)  # `re` has no time limit
        except (regex.error, RecursionError) as error:
            raise CorpusError(
                f"{place}: {expression[:80]!r} is not a regular expression ({error}). Mend it, "
                "and put a backslash before a mark that stands for itself."
            ) from None

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The matches, without white space at their edges."""
        limit = _SECONDS + len(text) / _CHARACTERS_A_SECOND
        try:
            matches = list(self._compiled.finditer(text, concurrent=False, timeout=limit))
        except TimeoutError:
            raise CorpusError(
                f"{self._place}: the pattern {self._compiled.pattern[:80]!r} was stopped after "
                f"{limit:.0f} seconds on a text that starts {text[:40]!r}. Rewrite it so that no "
                "repeat holds another that can match the same text, as `(a+)+` does."
            ) from None
        for match in matches:
            if found := (match[self._group] or "").lstrip():
                start = match.end(self._group) - len(found)
                yield start, start + len(found.rstrip()), self.label
