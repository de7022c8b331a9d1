"""The many spellings of span tags, brought to one."""

import re
from collections import Counter

# The type of the spans in a file whose tags are only `B` and `I`.
UNTYPED = "ENTITY"

_PREFIXED = re.compile(r"(?P<role>[BIESLUM])-(?P<type>.+)", re.IGNORECASE | re.DOTALL)
_SPELLINGS = (
    _PREFIXED,
    re.compile(r"(?P<role>[BIESLUM])[_.:/](?P<type>[^\W\d].+)", re.IGNORECASE),
    re.compile(r"(?P<type>[^\W\d].*)[-_.:/](?P<role>[BIESLUM])", re.IGNORECASE),
    re.compile(r"(?P<role>[BIESLU])-?(?P<type>)", re.IGNORECASE),
)
_OUTSIDE = ("O", "o", "_")
_WORDS_FOR_OUTSIDE = ("other", "others", "out", "outside", "none", "null", "na", "n/a", "-")


def is_span_tag(value: str) -> bool:
    """Whether a value, by itself, looks like a tag that marks a span, in any spelling."""
    if len(value) > 1 and value.isalnum():  # most words
        return False
    return any(spelling.fullmatch(value) for spelling in _SPELLINGS)


def is_tag(value: str) -> bool:
    return value == "O" or is_span_tag(value)


def span_tags(counts: Counter[str], are_names: bool) -> dict[str, str] | None:
    """Each value of a column as `O` or a tag such as `B-PER`; None if they are token labels.

    A stray value that is no tag is left out. If the tags `are_names`, bare types count as spans.
    """
    outside = [value for value in counts if value in _OUTSIDE]
    if "O" not in counts:
        outside += [value for value in counts if value.lower() in _WORDS_FOR_OUTSIDE][:1]
    labels = [value for value in counts if value not in outside]
    clean = dict.fromkeys(outside, "O")
    # Zeros do not vote, or a file with 0 for every O would pass as token labels.
    voting = sum(counts[value] for value in labels if value != "0")
    for spelling in _SPELLINGS:
        tags = {value: tag for value in labels if (tag := spelling.fullmatch(value))}
        is_clear = spelling is _PREFIXED or (
            bool(outside or are_names) and any(tag["role"] in "BIbi" for tag in tags.values())
        )
        if tags and is_clear and 2 * sum(counts[value] for value in tags) >= voting:
            return clean | _standard(tags)
    if are_names and "0" in counts and not outside:
        clean["0"] = "O"
    # Bare types, as Stanford's tools use. A stray `OTHER` among token labels is one of them.
    is_common = 4 * sum(counts[value] for value in clean) >= counts.total()
    if are_names and ("O" in counts or is_common):
        return {value: f"I-{value}" for value in labels if value != "0"} | clean
    return None


def _standard(tags: dict[str, re.Match[str]]) -> dict[str, str]:
    """`b-per` is `B-PER`, unless a tag with a proper prefix spells the type another way."""
    proper = {tag["type"].upper(): tag["type"] for tag in tags.values() if tag["role"].isupper()}
    standard = {}
    for value, tag in tags.items():
        role, kind = tag["role"], tag["type"]
        if role.islower():
            kind = proper.get(kind.upper(), kind.upper())
        standard[value] = f"{role.upper().replace('M', 'I')}-{kind or UNTYPED}"  # M is "middle"
    return standard
