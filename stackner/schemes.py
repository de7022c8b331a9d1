"""Spans to tags and back, in IO, IOB1, IOB2, BIOES and BILOU."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

# (first token, token after the last, type)
TokenSpan = tuple[int, int, str]

SCHEMES = ("IO", "IOB1", "IOB2", "BIOES", "BILOU")
_ALIASES = {"BIO": "IOB2", "IOB": "IOB2", "IOBES": "BIOES", "BILUO": "BILOU"}
# The prefixes of a single token, and of the first, an inner and the last token of a longer span.
_PREFIXES = {"IO": "IIII", "IOB1": "IIII", "IOB2": "BBII", "BIOES": "SBIE", "BILOU": "UBIL"}
_ROLES = {"B": "B", "I": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


def scheme_name(name: str) -> str:
    scheme = _ALIASES.get(name.upper(), name.upper())
    if scheme not in SCHEMES:
        raise ValueError(f"Unknown tag format {name!r}. Use BIO, {', '.join(SCHEMES)}.")
    return scheme


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str]:
    """A tag's role (B, I, E, S or O) and type. One with no prefix is a span of one token."""
    if tag == "O":
        return "O", ""
    if len(tag) > 2 and tag[1] == "-" and tag[0] in _ROLES:
        return _ROLES[tag[0]], tag[2:]
    return "S", tag


def has_prefix(tag: str) -> bool:
    return parse_tag(tag)[1] not in ("", tag)


def tags_to_spans(tags: Iterable[str]) -> list[TokenSpan]:
    """Read tags of any scheme. As in conlleval, a tag that continues nothing opens a span."""
    spans: list[TokenSpan] = []
    open_type = None
    for index, tag in enumerate(tags):
        if tag == "O":
            open_type = None
            continue
        role, kind = parse_tag(tag)
        first = spans.pop()[0] if role in "IE" and kind == open_type else index
        spans.append((first, index + 1, kind))
        open_type = kind if role in "BI" else None
    return spans


def spans_to_tags(spans: Iterable[TokenSpan], length: int, scheme: str = "BIOES") -> list[str]:
    """One tag per token for spans that do not overlap."""
    scheme = scheme_name(scheme)
    single, begin, inside, end = tuple(_PREFIXES[scheme])
    tags, previous_stop, previous_kind = ["O"] * length, 0, None
    for first, stop, kind in sorted(spans):
        if not previous_stop <= first < stop <= length:
            raise ValueError(f"Span {first}:{stop} overlaps another or leaves the sentence.")
        prefixes = [single] if stop - first == 1 else [begin, *inside * (stop - first - 2), end]
        if scheme == "IOB1" and (first, kind) == (previous_stop, previous_kind):
            prefixes[0] = "B"
        tags[first:stop] = [f"{prefix}-{kind}" for prefix in prefixes]
        previous_stop, previous_kind = stop, kind
    return tags


def convert_tags(tags: Sequence[str], scheme: str) -> list[str]:
    return spans_to_tags(tags_to_spans(tags), len(tags), scheme)


def drop_overlaps(spans: Iterable[TokenSpan]) -> list[TokenSpan]:
    """Keep the longest of overlapping spans and, between equals, the earliest."""
    if len(spans := list(spans)) < 2:
        return spans
    kept, taken = [], bytearray(max(stop for _, stop, _ in spans))
    for first, stop, kind in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        if not (taken[first] or taken[stop - 1]):  # a longer span cannot lie inside this one
            taken[first:stop] = b"\1" * (stop - first)
            kept.append((first, stop, kind))
    return sorted(kept)


def tags_by_role(kind: str, scheme: str) -> list[str]:
    """The tags of a single token, and of the first, an inner and the last one of a longer span."""
    return [f"{prefix}-{kind}" for prefix in _PREFIXES[scheme]]


def tags_of_type(kind: str, scheme: str) -> list[str]:
    return list(dict.fromkeys(tags_by_role(kind, scheme)))


def may_follow(previous: str, tag: str, scheme: str) -> bool:
    """Whether two adjacent tags are well formed. Both ends of a sentence count as `O`."""
    (previous_role, previous_kind), (role, kind) = parse_tag(previous), parse_tag(tag)
    is_open = previous_role in "BI"
    continues = is_open and kind == previous_kind
    if scheme in ("BIOES", "BILOU"):
        return continues if role in "IE" else not is_open
    return continues or role != "I" or scheme == "IO"
