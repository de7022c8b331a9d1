"""The layouts of particular tools, brought to one: a flat record of a text and its labels."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from stackner.datasets import names
from stackner.datasets.job import ReadJob
from stackner.datasets.json_files import parse_json
from stackner.datasets.tables import plain_name
from stackner.errors import CorpusError

Fields = dict[str, Any]

# How a cell of Label Studio's spans starts.
STUDIO_SPANS = re.compile(r"""\[\{["'](start|end)""")
_LONGEST_LITERAL = 5_000_000
_STARTS_LITERAL = re.compile(r"""\s*(\[\s*[\[({'"\d\]-]|\{\s*['"}]|\(\s*[(\['"]|\(\d+,)""")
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


def _from_list(value: list[Any]) -> Fields:
    """spaCy's `[text, {"entities": …}]`, or a text and its labels."""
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
    carried = {}
    for name, value in fields.items():
        if value != text:
            while plain_name(name) in taken or name in carried:
                name = f"input_{name}"
            carried[name] = value
    return carried


def text_field(fields: Fields, quotes: list[Any], name: str = "") -> str:
    """Which field was annotated: by the texts that its spans quote, and then by its name."""
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    first_words = [
        word for quote in quotes for word in str(quote or "").split("\\n")[0].split()[:1]
    ]
    keys = [key for key, text in texts.items() if all(word in text for word in first_words)]
    plain = {plain_name(key): key for key in keys or texts}
    for wanted in (plain_name(name), *names.TEXT):
        if wanted in plain:
            return plain[wanted]
    if len(plain) == 1:
        return next(iter(plain.values()))
    raise BadRecord(
        f"no field is clearly the text, among {', '.join(map(repr, fields)) or 'none'}. Name it "
        "`text`."
    )
