"""The fields of one flat record, read as its text, tokens, spans, tags and classes."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from stackner.data.sentence import Source
from stackner.datasets import countings, names
from stackner.datasets.countings import MarkedText
from stackner.datasets.exports import LISTED_SPANS, BadRecord, Fields, parsed, text_field
from stackner.datasets.json_files import Number
from stackner.datasets.offsets import Mark
from stackner.datasets.tables import plain_name
from stackner.datasets.tags import is_span_tag, is_tag
from stackner.errors import CorpusError
from stackner.text.tokenizer import Offsets, locate, token_offsets

_STARTS = "start startoffset startpos startchar startindex begin beginoffset offset".split()
_ENDS = ("end", "endoffset", "endpos", "endchar", "endindex")
_TYPES = "label labels entitygroup type entitytype category tag entity value".split()
_SPAN_KEYS = {*_STARTS, *_ENDS, *_TYPES, "length", "text", "score", "tokenstart", "tokenend"}
_SAMPLED_RECORDS = 1000
_LINK = re.compile(r"(?:(?:s3|gs|azure-blob)://|/data/)\S+|https?://\S+\.txt(?:\?\S*)?")


@dataclass
class Record(MarkedText):
    tags: list[str] | None = None  # one for each token
    token_labels: list[tuple[int, str, float]] = field(default_factory=list)  # by their starts
    classes: dict[str, float] = field(default_factory=dict)
    denied: set[str] = field(default_factory=set)  # classes that the text is said not to have
    is_labelled: bool = False  # if only with an empty list
    answer: str | None = None  # Prodigy's


class Layout(NamedTuple):
    """Which fields of a file hold labels, by their plain names."""

    tags: str | None
    labels: list[str]


def plain_fields(fields: Fields, layer: str) -> Fields:
    """By plain names, without empty values, and with the lists in cells parsed."""
    listed = (*_tag_fields(layer), *names.WORDS, *names.SPANS, *names.LABELS)
    plain: Fields = {}
    for key, value in fields.items():
        name = plain_name(key)
        if value is None or value != value or (name in plain and key != name):  # NaN is pandas'
            continue
        if name in listed or (isinstance(value, str) and LISTED_SPANS.match(value)):
            value = parsed(value)
        if isinstance(value, dict) and "entities" in value:  # spaCy's annotations
            value = value["entities"]
        plain[name] = value
    for name in names.TEXT:
        if isinstance(plain.get(name), list):
            plain.setdefault("tokens", plain.pop(name))
    return plain


def _tag_fields(layer: str) -> tuple[str, ...]:
    own = plain_name(layer)
    return (f"{own}tags", own, "nertags", *names.TAGS, "entities")


def find_layout(records: list[Fields], layer: str) -> Layout:
    """Decided on the whole file: one record's `O` or empty list could be anything."""
    present = dict.fromkeys(name for record in records for name in record)
    tag_fields = [name for name in _tag_fields(layer) if name in present]
    tags = next((name for name in tag_fields if _holds_tags(records, name)), None)
    known = (plain_name(layer), *names.SPANS, *names.LABELS)
    labels = [name for name in dict.fromkeys(known) if name in present and name != tags]
    if tags is not None:  # any spans only repeat them
        labels = [x for x in labels if x not in names.SPANS and not _holds_tags(records, x)]
    elif layer != "ner" and known[0] in labels:
        return Layout(None, labels[:1])
    elif set(labels) & set(names.LABELS):  # beside labels, an `annotation` in words is a note
        labels = [
            name
            for name in labels
            if name in names.LABELS or any(isinstance(x.get(name), list | dict) for x in records)
        ]
    # Label Studio's short forms name the field after the project's own tag.
    labels += [
        name
        for name in present
        if name not in (*known, *names.WORDS, "predictions")
        and not name.startswith("input")
        and any(_holds_studio_spans(record.get(name)) for record in records)
    ]
    if tags is None and not labels:
        labels = [name for name in (*names.CLASSES, *names.TAGS) if name in present][:1]
    return Layout(tags, labels)


def _holds_studio_spans(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and {"start", "labels"} <= first.keys()


def _holds_tags(records: list[Fields], name: str) -> bool:
    """Whether most records have a tag for each word there, rather than classes or spans."""
    votes = []
    for record in records[:_SAMPLED_RECORDS]:
        tags = _tags(value := record.get(name))
        if any(isinstance(tag, dict | list | tuple) for tag in tags):
            return False
        has_tokens = any(key in record for key in names.WORDS)
        words = _first(record, *names.WORDS, *names.TEXT, default=())
        count = len(words.split() if isinstance(words, str) else _tags(words))
        is_listed = isinstance(value, list)
        is_spelt = any(tag == "O" or len(str(tag)) > 2 and is_span_tag(str(tag)) for tag in tags)
        if len(tags) == count > 0:
            are_numbers = all(str(tag).isdecimal() for tag in tags)
            is_long = count > 2 and (is_listed or are_numbers)
            votes.append(is_spelt or is_long or (is_listed and has_tokens))
        elif tags or (is_listed and name not in (*names.SPANS, *names.LABELS)):
            is_sequence = len(tags) > 1 and all(is_tag(str(tag)) for tag in tags)
            is_named = has_tokens and is_listed and name.endswith("tags")
            votes.append((is_spelt and is_sequence) or is_named)
    return 2 * sum(votes) > len(votes)


def _tags(value: Any) -> list[Any]:
    """A list, or one string of values apart by spaces or commas."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return value if isinstance(value, list) else []


def read_record(fields: Fields, plain: Fields, layout: Layout, source: Source) -> Record:
    record, used = Record("", source), {layout.tags, *layout.labels, *names.WORDS, "offsets"}
    for name in layout.labels:
        _add_labels(record, plain.get(name, ""), name)
        record.is_labelled |= bool(record.classes) or isinstance(plain.get(name), list | dict)
    tokens = _first(plain, *names.WORDS, default=None)
    has_text = any(isinstance(plain.get(name), str) for name in names.TEXT)
    is_listed = isinstance(_first(plain, "tokens", "tokenizedtext", default=None), list)
    if has_text and layout.tags is None and not is_listed:  # a count, perhaps, or key words
        tokens, used = None, used - set(names.WORDS)
    tokens = tokens.split() if isinstance(tokens, str) else tokens
    if tokens is not None and not has_text:
        tokens = [_typed(word, str) for word in tokens]
        record.text, record.has_only_tokens = " ".join(tokens), True
    else:
        texts = {key: value for key, value in fields.items() if plain_name(key) not in used}
        key = text_field(texts, [mark.text for mark in record.marks])
        record.text = texts[key]
        used.add(plain_name(key))
    if _LINK.fullmatch(record.text):
        raise BadRecord(
            f"its text is only the link {record.text[:80]!r}: the export holds no text. Put each "
            "file's content in place of its link."
        )
    if layout.tags is not None:
        record.tags = [str(tag).strip() for tag in _tags(plain[layout.tags])]
        record.marks = []
        _align_tags(record, tokens)
    elif tokens is not None:
        _add_tokens(record, tokens)
    if "tokenizedtext" in plain:  # GLiNER
        record.counting = countings.inclusive_token_ranges
    elif plain.get("offsets") == "utf-16" or isinstance(fields.get("Comments"), list):  # doccano
        record.counting = countings.utf_16
    if plain.get("answer") in ("accept", "reject", "ignore"):
        record.answer = plain["answer"]
        used.add("answer")
    if plain.get("offsets") != "utf-16":
        used.remove("offsets")
    record.fields = {key: value for key, value in fields.items() if plain_name(key) not in used}
    return record


def _add_labels(record: Record, value: Any, name: str) -> None:
    if isinstance(value, dict) and not _has_start(value):
        if not all(isinstance(score, int | float | Number) for score in value.values()):
            raise BadRecord(f"`{name}` gives no offsets. List each span's start, end and label.")
        record.classes |= {key: 1.0 for key, score in value.items() if float(score) >= 0.5}
        record.denied |= value.keys() - record.classes.keys()
        return
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, list | tuple) or _has_start(item):
            record.marks += _marks(item, str(record.source))
        elif isinstance(item, str) and not item.strip():
            continue
        elif name in names.SPANS[:3] or (isinstance(item, dict) and item.keys() & {"text", "word"}):
            raise BadRecord(
                f"{str(item)[:60]!r} in `{name}` has no offsets. Give each span a start and an end."
            )
        else:
            entry = _plain(item) if isinstance(item, dict) else {"label": item}
            record.classes |= dict.fromkeys(_labels(entry), _score(entry))


def _plain(item: Fields) -> Fields:
    return {plain_name(key): value for key, value in item.items() if value is not None}


def _has_start(item: Any) -> bool:
    return isinstance(item, dict) and any(plain_name(key) in _STARTS for key in item)


def _marks(item: Any, place: str) -> list[Mark]:
    if not isinstance(item, dict):
        if len(item) < 3:
            raise BadRecord(f"the span {str(item)[:60]} needs a start, an end and a label.")
        is_label_first = isinstance(item[0], str) and isinstance(item[2], int)
        order = ("label", "start", "end") if is_label_first else ("start", "end", "label")
        item = dict(zip(order, item, strict=False))
    span = _plain(item)
    if span.get("answer", "accept") != "accept":
        return []
    start = _offset(_first(span, *_STARTS))
    end = _first(span, *_ENDS, default=None if "length" in span else KeyError)
    end = start + _offset(span["length"]) if end is None else _offset(end)
    quoted = _typed(span["text"], str) if span.get("text") else None
    others = {key: value for key, value in item.items() if plain_name(key) not in _SPAN_KEYS}
    return [Mark(start, end, label, place, quoted, _score(span), others) for label in _labels(span)]


def _labels(item: Fields) -> list[str]:
    value = _first(item, *_TYPES)
    values = [
        each["value"] if isinstance(each, dict) else each
        for each in (value if isinstance(value, list) else [value])
    ]
    labels = [str(_typed(each, str | int | float | Number)).strip() for each in values]
    if not labels or not all(labels):
        raise KeyError("label")
    return labels


def _score(item: Fields) -> float:
    return float(_typed(item.get("score") or 1.0, int | float | Number))


def _align_tags(record: Record, tokens: list[Any] | None) -> None:
    """Find the token of each tag."""
    tags = record.tags or []
    if tokens is None:
        record.tokens = locate(record.text.split(), record.text)
        if len(record.tokens) != len(tags) and len(cut := token_offsets(record.text)) == len(tags):
            record.tokens = cut
    elif len(tokens) == len(tags) and all(isinstance(token, str) for token in tokens):
        # A token of white space has no place of its own, nor a tag.
        record.tags = tags = [tag for tag, word in zip(tags, tokens, strict=True) if word.strip()]
        try:
            record.tokens = locate(tokens, record.text)
        except CorpusError:  # the tokens were respelt, and they are what the tags describe
            record.text = " ".join(tokens)
            record.tokens = locate(tokens, record.text)
    else:
        _add_tokens(record, tokens)
    if len(record.tokens or ()) != len(tags):
        raise BadRecord(
            f"there must be one tag for each token, but it has {len(tags)} tags for "
            f"{len(record.tokens or ())} tokens."
        )


def _add_tokens(record: Record, tokens: list[Any]) -> None:
    if all(isinstance(token, str) for token in tokens):
        try:
            record.tokens = locate(tokens, record.text) or None
        except CorpusError:
            raise BadRecord("the tokens do not match the text.") from None
        return
    offsets: Offsets = []
    for token in tokens:
        start = _offset(_first(token, "start", "start_pos"))
        offsets.append((start, _offset(_first(token, "end", "end_pos"))))
        for label in _labels(token) if "label" in token else ():
            record.token_labels.append((start, label, _score(token)))
    edges = [0, *(edge for pair in offsets for edge in pair), len(record.text)]
    if any(a > b for a, b in pairwise(edges)):
        raise BadRecord("the tokens overlap or leave the text. Mend their offsets.")
    record.tokens = [(start, end) for start, end in offsets if record.text[start:end].strip()]
    if {start for start, *_ in record.token_labels} - {start for start, _ in record.tokens}:
        raise TypeError("a labelled token is only white space")


def _first(item: Fields, *keys: str, default: Any = KeyError) -> Any:
    for key in keys:
        if key in item:
            return item[key]
    if default is KeyError:
        raise KeyError(keys[0])
    return default


def _offset(value: Any) -> int:
    """A whole number, also where a spreadsheet or pandas has made it `3.0` or `"3"`."""
    if type(value) is int:
        return value
    if not (whole := re.fullmatch(r"\s*(-?[0-9]{1,12})(\.0*)?\s*", str(value))):
        raise TypeError(f"the offset {str(value)[:40]!r} is not a whole number")
    return int(whole[1])


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{str(value)[:40]!r} is of the wrong type")
    return value
