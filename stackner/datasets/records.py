"""JSON exports: doccano, Prodigy, Label Studio, tokens with tags, and stackner's own."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from stackner.data import Sentence
from stackner.datasets.json_files import Number, json_records
from stackner.datasets.offsets import Mark, annotated_sentences
from stackner.datasets.table import Table
from stackner.errors import CorpusError
from stackner.files import PathLike, open_text
from stackner.text.tokenizer import Offsets, locate

logger = logging.getLogger("stackner")

Record = dict[str, Any]
_LABEL_FIELDS = ("spans", "entities", "ents", "label", "labels", "annotations", "cats", "accept")
_TAG_FIELDS = ("ner_tags", "tags", "labels", "ner", "label")


def read_records(
    path: PathLike, layer: str, encoding: str, tag_names: Sequence[str] | None = None
) -> list[Sentence]:
    sentences: list[Sentence] = []
    table, tagged = Table(path, 2), []
    notes: Counter[str] = Counter()
    has_labels = False
    with open_text(path, encoding) as stream:
        content = list(json_records(stream, path))
    for line, raw in content:
        place = f"{path}, line {line}"
        try:
            if (record := _plain_record(raw, notes)) is None:
                continue
            if (rows := _tagged_tokens(record, layer, tag_names, place)) is None:
                sentences += _from_offsets(record, layer, place)
            elif rows:
                table.add_sentence(rows, [line] * len(rows), starts_document=True)
                tagged.append(Sentence([word for word, _ in rows]))
                sentences.append(tagged[-1])
            has_labels |= rows is not None or any(key in record for key in (*_LABEL_FIELDS, layer))
        except (LookupError, TypeError, AttributeError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise CorpusError(
                f"{place}: this record cannot be read ({problem}). Expected `text` with spans that "
                "have a start, an end and a label, or `tokens` with `ner_tags`."
            ) from error
    table.labelled(tagged, {1: layer})
    if sentences and not has_labels:
        raise CorpusError(f"{path}, line 1: no record has labels in {', '.join(_LABEL_FIELDS)}.")
    for note, count in notes.items():
        logger.warning("%s: %d %s.", path, count, note)
    return sentences


def _plain_record(raw: Any, notes: Counter[str]) -> Record | None:
    """The text and its labels in one flat mapping; None if nobody accepted the record."""
    if isinstance(raw, list):  # spaCy's pairs
        raw = {"text": raw[0], **raw[1]}
    record = {key.lower(): value for key, value in raw.items() if value is not None}
    if record.get("answer", "accept") != "accept":
        notes["rejected or ignored records were left out"] += 1
        return None
    if not isinstance(record.get("data"), dict):
        return {"text": record.get("data")} | record  # doccano once called the text `data`
    tries = record.get("annotations") or record.get("completions") or ()
    if not (finished := [each for each in tries if not each.get("was_cancelled")]):
        notes["tasks with no annotation were left out"] += 1
        return None
    if len(finished) > 1:
        notes["tasks have several annotations: the ground truth, or else the last, was read"] += 1
    results = sorted(finished, key=lambda each: bool(each.get("ground_truth")))[-1]["result"]
    values = [result["value"] for result in results if "value" in result]
    texts = {key.lower(): text for key, text in record["data"].items() if isinstance(text, str)}
    names = [*(result.get("to_name", "").lower() for result in results), "text", *texts]
    return {
        "text": texts[next((name for name in names if name in texts), "text")],
        "spans": [value for value in values if "labels" in value],
        "labels": [choice for value in values for choice in value.get("choices", ())],
    }


def _tagged_tokens(
    record: Record, layer: str, tag_names: Sequence[str] | None, place: str
) -> list[tuple[str, str]] | None:
    words = record.get("tokens", record.get("words"))
    fields = (f"{layer}_tags".lower(), layer.lower(), *_TAG_FIELDS)
    tags = next((record[key] for key in fields if isinstance(record.get(key), list)), None)
    if words is None or tags is None or any(isinstance(x, dict | list) for x in [*words, *tags]):
        return None
    if not isinstance(words, list) or len(words) != len(tags):
        raise CorpusError(f"{place}: there must be one tag for each token, in two lists.")
    if any(not isinstance(tag, str) for tag in tags):
        if not all(type(tag) is int and 0 <= tag < len(tag_names or ()) for tag in tags):
            raise CorpusError(
                f"{place}: the tags are numbers. Give a name for each, in order, with `tag_names` "
                "(--tag-names), such as O,B-PER,I-PER."
            )
        tags = [list(tag_names or ())[tag] for tag in tags]
    return [(_typed(word, str), tag.strip()) for word, tag in zip(words, tags, strict=True)]


def _from_offsets(record: Record, layer: str, place: str) -> list[Sentence]:
    text = record["text"]
    if text is None:
        raise KeyError("text")
    marks, classes = [], []
    for key in dict.fromkeys((*_LABEL_FIELDS, layer.lower())):
        value = record.get(key, [])
        if isinstance(value, dict):  # a truth value for each class
            value = [name for name, is_true in value.items() if is_true]
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | int):
                classes.append((str(item), 1.0))
            elif isinstance(item, dict) and not any("start" in name for name in item):
                classes += [(label, _score(item)) for label in _labels(item)]
            else:
                marks += _marks(item, place)
    tokens = _token_offsets(_typed(text, str), record.get("tokens"), place)
    if classes and not marks:
        tokens = (
            [(token.start, token.end) for token in Sentence(text)] if tokens is None else tokens
        )
    sentences = annotated_sentences(text, marks, layer, tokens)
    for sentence in sentences:
        for label, score in classes if not marks else ():
            sentence.add_label(layer, label, score)
        index_at = {start: index for index, start in enumerate(sentence.starts)}
        for token in record.get("tokens", ()):
            for label in _labels(token) if isinstance(token, dict) and "label" in token else ():
                at = index_at[_offset(token, "start", "start_pos")]
                sentence[at].add_label(layer, label, _score(token))
    return sentences


def _marks(item: Any, place: str) -> list[Mark]:
    if isinstance(item, list):
        item = {"start": item[0], "end": item[1], "label": item[2]}
    start, end = (_offset(item, key, f"{key}_offset", f"{key}_pos") for key in ("start", "end"))
    quoted = _typed(item["text"], str) if item.get("text") else None
    return [Mark(start, end, label, place, quoted, _score(item)) for label in _labels(item)]


def _labels(item: Record) -> list[str]:
    value = _first(item, "label", "labels", "value", "type", "tag")
    labels = value if isinstance(value, list) else [value]
    names = [
        str(_typed(x["value"] if isinstance(x, dict) else x, str | int)).strip() for x in labels
    ]
    if not all(names) or not names:
        raise KeyError("label")
    return names


def _score(item: Record) -> float:
    return float(_typed(item.get("score") or 1.0, int | float | Number))


def _token_offsets(text: str, tokens: list[Any] | None, place: str) -> Offsets | None:
    if not tokens:
        return None
    if all(isinstance(token, str) for token in tokens):
        try:
            return locate(tokens, text)
        except CorpusError as error:
            raise CorpusError(f"{place}: the tokens do not match the text.") from error
    offsets = [
        (_offset(token, "start", "start_pos"), _offset(token, "end", "end_pos")) for token in tokens
    ]
    edges = [0, *(edge for pair in offsets for edge in pair), len(text)]
    if any(a > b for a, b in pairwise(edges)):
        raise CorpusError(f"{place}: the tokens overlap or leave the text. Mend their offsets.")
    return [(start, end) for start, end in offsets if text[start:end].strip()]


def _first(item: Record, *keys: str) -> Any:
    return item[next((key for key in keys if key in item), keys[0])]


def _offset(item: Record, *keys: str) -> int:
    """A whole number, also where a spreadsheet or pandas has made it `3.0` or `"3"`."""
    value = _first(item, *keys)
    if not (whole := re.fullmatch(r"\s*(-?[0-9]{1,12})(\.0*)?\s*", str(value))):
        raise TypeError(f"the offset {str(value)[:40]!r} is not a whole number")
    return int(whole[1])


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{str(value)[:40]!r} is of the wrong type")
    return value
