"""Markup in a text: tags, which models skip, and character references, which they read."""

import re
from collections.abc import Iterator
from html import unescape
from html.entities import html5

# The semicolon is required, so that a URL's `?a=1&copy=2` is left alone.
REFERENCE = r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"

_INLINE = frozenset(
    "a abbr b bdi bdo big cite code data del dfn em font i img ins kbd mark q s samp small span "
    "strike strong sub sup time tt u var wbr".split()
)
_BLOCKS = frozenset(
    "article aside blockquote body br button caption center col dd details div dl dt figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 head header hr html iframe input li link main meta nav "
    "ol option p pre section select summary table tbody td tfoot th thead title tr ul".split()
)
# No part of a tag may hold `<`, so a search that fails never passes the next one to be tried.
_VALUE = r"""(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+)"""
_TAG = re.compile(
    rf"""<(?: (?P<closing>/)? (?P<name>[A-Za-z][\w:-]*)
              (?P<attributes>(?:\s+[A-Za-z_:@][\w:.-]*(?:\s*=\s*{_VALUE})?){{0,500}})
              \s*(?P<empty>/)?>
            | (?P<comment>!--)
            | (?:!(?i:doctype)|\?xml|!\[(?:end)?if)[^<>]*> | !\[CDATA\[ )""",
    re.VERBOSE,
)
# Where a Markdown link points, if that is a path: `[Oslo](/wiki/Oslo)`. A URL is one token anyway.
LINK_PATH = re.compile(r"\((?<=\]\()(?!\w+:|www\.)(?=[\w-]*[/#.][\w/.])[^\s()]+\)")
_CLOSING = re.compile(r"</([\w:-]+)")
_ENDS = {
    "comment": re.compile("-->"),
    "script": re.compile(r"</script\s*>", re.IGNORECASE),
    "style": re.compile(r"</style\s*>", re.IGNORECASE),
}


def referenced(reference: str) -> str:
    """The characters that `&amp;` or `&#38;` stands for. An unknown name stands for itself."""
    return unescape(reference) if reference[1] == "#" else html5.get(reference[1:], reference)


def tags_in(text: str) -> Iterator[tuple[int, int, bool]]:
    """`(start, end, is_block)` of each tag, comment, script and style sheet.

    `List<String>`, `<lena@example.com>` and `a<b and c>d` are text.
    """
    closed = {name.lower() for name in _CLOSING.findall(text)}
    ends, end = dict(_ENDS), 0
    while tag := _TAG.search(text, end):
        name, end = (tag["name"] or "").lower(), tag.end()
        hidden = "comment" if tag["comment"] else "" if tag["closing"] or tag["empty"] else name
        if hidden in ends:
            if last := ends[hidden].search(text, end):
                end = last.end()
                yield tag.start(), end, hidden != "comment"
                continue
            del ends[hidden]  # no later one is closed either
        is_known = name in _INLINE or name in _BLOCKS
        is_sure = name in closed or tag["empty"] or "=" in (tag["attributes"] or "")
        if is_sure or (is_known and not tag["attributes"]) or not (name or tag["comment"]):
            yield tag.start(), end, name not in _INLINE


def inline_tags_in(text: str) -> str:
    """Such as `</b><a>`, without their attributes."""
    tags = (tag for tag in _TAG.finditer(text) if (tag["name"] or "").lower() in _INLINE)
    return "".join(f"<{tag['closing'] or ''}{tag['name']}>" for tag in tags)
