"""The layouts of particular tools, brought to one: a flat record of a text and its labels."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from stackner.datasets import names
from stackner.datasets.job import ReadJob
from stackner.datasets.json_files import parse_json
from stackner.datasets.tables import plain_name
from stackner.datasets.tags import is_tag
from stackner.errors import CorpusError

Fields = dict[str, Any]

# How a cell that lists spans starts.
LISTED_SPANS = re.compile(r"""\[(\{["'](start|end)|[\[(]\d+, ?\d+, ?["'])""")
_LONGEST_LITERAL = 5_000_000
_STARTS_LITERAL = re.compile(r"""\s*(\[\s*[\[({'"\d\]-]|\{\s*['"}]|\(\s*[(\['"]|\(\d+,)""")
_OFFSETS = re.compile(r"([0-9]{1,9})(?:\.0)? +([0-9]{1,9})(?:\.0)?|")
_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+"""
# How numpy prints an array, and so how pandas saves one: with no commas.
_ARRAY = re.compile(rf"\[\s*(?:(?:{_ITEM})\s+)+(?:{_ITEM})\s*\]")


class BadRecord(Exception):
    """Says what is wrong with one record. Its reader adds the place."""


def parsed(value: Any) -> Any:
    """The list or mapping that a cell spells in JSON or Python; any other value as it is."""
    if not isinstance(value, str) or not _STARTS_LITERAL.match(value):
        return value
    cell = value.strip()
    with suppress(ValueError, RecursionError):
        return parse_json(cell)
    if _ARRAY.fullmatch(cell):
        cell = f"[{', '.join(re.findall(_ITEM, cell))}]"
    if len(cell) <= _LONGEST_LITERAL:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about backslashes, which are meant as text
                literal = ast.literal_eval(cell)
            return list(literal) if isinstance(literal, tuple) else literal
    raise BadRecord(f"{cell[:60]!r} is not a whole list in JSON or Python. Mend it.")


def unwrapped(value: Any) -> list[Any] | None:
    """The records that an object such as `{"version": 1, "data": […]}` holds, if it is one."""
    if not isinstance(value, dict) or _is_record(value):
        return None
    lists = {}
    for key, inner in value.items():
        if isinstance(inner, dict) and (deeper := unwrapped(inner)):
            lists[key] = deeper
        elif isinstance(inner, list) and any(map(_is_record, inner[:20])):
            lists[key] = inner
    if len(lists) > 1:
        raise CorpusError(
            f"it holds several lists ({', '.join(lists)}). Save each to its own file."
        )
    return next(iter(lists.values()), None)


def _is_record(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) == 2 and isinstance(value[1], dict | list)
    if not isinstance(value, dict):
        return False
    plain = {plain_name(key): item for key, item in value.items()}
    if _is_task(value) or any(isinstance(plain.get(name), list) for name in names.WORDS):
        return True
    return "start" not in plain and any(isinstance(plain.get(name), str) for name in names.TEXT)


def _is_task(value: Fields) -> bool:
    data = value.get("data")
    return isinstance(data, dict) and any(isinstance(item, str) for item in data.values())


def flat_records(value: Any, job: ReadJob) -> Iterator[Fields]:
    """None for a task that nobody finished; several for one whose spans are in several texts."""
    if isinstance(value, list):
        yield _from_list(value)
    elif not isinstance(value, dict):
        raise BadRecord(f"{str(value)[:40]!r} is not a record with a text and its labels.")
    elif _is_task(value):
        yield from _from_label_studio(value, job)
    elif "content" in value and isinstance(value.get("annotation", 0), list | None):
        yield from _from_dataturks(value, job)
    else:
        yield value


def joined_span_rows(values: list[tuple[int, Any]]) -> list[tuple[int, Any]]:
    """Rows of `text,start,end,label` as a record for each text; other records as they are."""
    records: dict[str, tuple[int, Fields]] = {}
    fitting = 0
    for line, value in values:
        row = {plain_name(key): cell for key, cell in value.items()} if type(value) is dict else {}
        texts = [row[name] for name in names.TEXT if isinstance(row.get(name), str)]
        offsets = _OFFSETS.fullmatch(f"{row.get('start')} {row.get('end')}".strip())
        if not texts or not offsets or isinstance(row.get("spans"), list):
            return values
        text = max(texts, key=len)  # a shorter one is the span's
        spans = records.setdefault(text, (line, {"text": text, "spans": []}))[1]["spans"]
        if offsets[0]:
            spans.append({key: cell for key, cell in row.items() if cell is not text})
            start, end = map(int, offsets.groups())
            fitting += 1 if len(text) >= end or len(text) == end - start else -1
    return list(records.values()) if fitting > 0 else values  # or they are times in a recording


def _from_list(value: list[Any]) -> Fields:
    """spaCy's `[text, {"entities": …}]`, a text and its labels, or `[word, tag]` pairs."""
    if value and all(isinstance(row, list) and row[1:] and is_tag(str(row[-1])) for row in value):
        return {"tokens": [row[0] for row in value], "tags": [row[-1] for row in value]}
    if len(value) != 2:
        raise BadRecord(f"{str(value)[:60]} is not a pair of a text and its labels.")
    text, labels = value
    return {"text": text, **(labels if isinstance(labels, dict) else {"label": labels})}


def _from_dataturks(value: Fields, job: ReadJob) -> Iterator[Fields]:
    if value["annotation"] is None:
        job.notes["records with no annotation were left out"] += 1
        return
    spans = []
    for item in value["annotation"]:
        if "points" not in item:
            spans.append(item)
        elif item["label"]:
            spans += [at | {"end": at["end"] + 1, "label": item["label"]} for at in item["points"]]
        else:
            job.notes["spans with no label were left out"] += 1
    yield value | {"annotation": spans}


def _from_label_studio(task: Fields, job: ReadJob) -> Iterator[Fields]:
    tries = task.get("annotations") or task.get("completions") or ()
    if not task.keys() & {"annotations", "completions"} and task.get("predictions"):
        tries = task["predictions"][-1:]  # a file for importing, never a project's export
        job.notes["tasks were read from their predictions, which nobody has corrected"] += 1
    if not (finished := [each for each in tries if not each.get("was_cancelled")]):
        job.notes["tasks that nobody has annotated and submitted were left out"] += 1
        return
    if len(finished) > 1:
        job.notes["tasks with several annotations, whose ground truth or else last was read"] += 1
    results = sorted(finished, key=lambda each: bool(each.get("ground_truth")))[-1]["result"]
    spans: dict[str, list[Fields]] = {}
    classes = []
    for result in results:
        value = result.get("value", {})
        if value.keys() & {"hypertextlabels", "htmllabels", "paragraphlabels", "startOffset"}:
            raise BadRecord(
                "its spans point into HTML or paragraphs. Annotate plain text, in a <Text> tag."
            )
        if "labels" in value:
            spans.setdefault(result.get("to_name", ""), []).append(value)
        elif "start" not in value:  # otherwise the choice is about one span
            classes += [*value.get("choices", ()), *map("/".join, value.get("taxonomy", ()))]
    data = task["data"]
    fields = {key: task[key] for key in ("id", "meta") if task.get(key) not in (None, {})} | data
    targets = spans or {next((each.get("to_name", "") for each in results), ""): []}
    for target, own in targets.items():
        text = data[text_field(data, [span.get("text") for span in own], target)]
        yield carried_fields(fields, text) | {"text": text, "spans": own, "labels": classes}


def carried_fields(fields: Mapping[str, Any], text: str) -> Fields:
    """The fields beside a text, renamed where they would be read as its text or its labels."""
    taken = {*names.TEXT, *names.WORDS, *names.SPANS, *names.LABELS, "nertags", "answer", "offsets"}
    return renamed_fields({name: value for name, value in fields.items() if value != text}, taken)


def renamed_fields(fields: Mapping[str, Any], taken: Collection[str]) -> Fields:
    """A field whose plain name is taken gets the prefix `input_`."""
    renamed = {}
    for name, value in fields.items():
        while plain_name(name) in taken or name in renamed:
            name = f"input_{name}"
        renamed[name] = value
    return renamed


def text_field(fields: Fields, quotes: list[Any], name: str = "") -> str:
    """Which field was annotated: by what its spans quote, by its name, or as the only prose."""
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    first_words = [
        word for quote in quotes for word in str(quote or "").split("\\n")[0].split()[:1]
    ]
    keys = [key for key, text in texts.items() if all(word in text for word in first_words)]
    plain = {plain_name(key): key for key in keys or texts}
    for wanted in (plain_name(name), *names.TEXT):
        if wanted in plain:
            return plain[wanted]
    worded = [key for key in plain.values() if " " in texts[key].strip()] or list(plain.values())
    if len(worded) == 1:
        return worded[0]
    raise BadRecord(
        f"no field is clearly the text, among {', '.join(map(repr, fields)) or 'none'}. Name it "
        "`text`."
    )
