"""Annotations that stand apart from their text, a line each: brat's and PubTator's."""

import re
from bisect import bisect_right
from pathlib import Path

from stackner.data.sentence import Source
from stackner.datasets.countings import MarkedText, recount
from stackner.datasets.job import Example, ReadJob
from stackner.datasets.offsets import Mark
from stackner.datasets.records import example_of
from stackner.errors import NotFoundError
from stackner.files import PathLike, open_text

_ENTITY = re.compile(r"T\S*\s+(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s+(.*))?")
# Relations, events, attributes, normalisations, equivalences and notes.
_OTHER = re.compile(r"[REAMN*#]\S*\s|\s*$")

PUBTATOR_TEXT = re.compile(r"\ufeff?([^\s|]+)\|([ta])\|(.*)")
_PUBTATOR_ENTITY = re.compile(r"(\S+)\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_PUBTATOR_OTHER = re.compile(r"\S+\t[^\d\t]|\s*$")  # relations


def read_brat(path: PathLike, job: ReadJob) -> list[Example]:
    """One document, named by either of its files."""
    annotations, source = Path(path).with_suffix(".ann"), Path(path).with_suffix(".txt")
    if not source.is_file():
        raise NotFoundError(f"{annotations} has no {source.name} beside it. Add the text.")
    with open_text(source, job.encoding, newline="") as stream:
        record = MarkedText(stream.read(), Source(str(source), 1))
    known = len(job.problems)
    with open_text(annotations, job.encoding) as lines:
        for number, line in enumerate(lines, 1):
            place = f"{annotations}, line {number}"
            if entity := _ENTITY.fullmatch(line.strip()):
                record.marks += _fragments(entity, place)
            elif not _OTHER.match(line):
                job.report(f"{place}: expected a line such as 'T1<tab>PER 0 4<tab>Mira'.")
    recount([record], job)
    if len(job.problems) > known:
        return []
    record.marks = _joined(record.text, record.marks)
    examples = example_of(record, job)
    line_starts = [0, *(end.end() for end in re.finditer("\n", record.text))]
    for sentence in examples[0].sentences if examples else ():
        sentence.source = Source(str(source), bisect_right(line_starts, sentence.start_position))
    return examples


def _fragments(entity: re.Match[str], place: str) -> list[Mark]:
    """brat quotes the fragments of a broken span with a space between them."""
    parts = [tuple(map(int, part.split())) for part in entity[2].split(";")]
    marks, rest = [], entity[3]
    for index, (start, end) in enumerate(parts, 1):
        quoted = rest and (rest if index == len(parts) else rest[: end - start])
        marks.append(Mark(start, end, entity[1], place, quoted))
        rest = rest and rest[end - start + 1 :]
    return marks


def _joined(text: str, marks: list[Mark]) -> list[Mark]:
    """Fragments with only white space between them are one span. Others are a span each."""
    joined: list[Mark] = []
    for mark in marks:
        last = joined[-1] if joined else None
        is_next = last and last.place == mark.place and last.end <= mark.start
        if last and is_next and not text[last.end : mark.start].strip():
            joined[-1] = last._replace(end=mark.end)
        else:
            joined.append(mark)
    return joined


def read_pubtator(path: PathLike, job: ReadJob) -> list[Example]:
    """Offsets count through an article's title, one space and its abstract."""
    articles: dict[str, MarkedText] = {}
    records, broken = [], set()
    with open_text(path, job.encoding) as lines:
        for number, line in enumerate(lines, 1):
            source, line = Source(str(path), number), line.rstrip("\n")
            if part := PUBTATOR_TEXT.fullmatch(line):
                if part[2] == "a" and part[1] in articles:
                    articles[part[1]].text += f" {part[3]}"
                else:
                    articles[part[1]] = MarkedText(part[3], source, fields={"id": part[1]})
                    records.append(articles[part[1]])
            elif (row := _PUBTATOR_ENTITY.fullmatch(line.strip())) and row[1] in articles:
                mark = Mark(int(row[2]), int(row[3]), row[5], str(source), row[4] or None)
                articles[row[1]].marks.append(mark)
            elif not _PUBTATOR_OTHER.match(line):
                broken.add(len(records) - 1)
                job.report(
                    f"{source}: expected an article's id, then a start, an end, a text and a type, "
                    "separated by tabs."
                )
    fits = recount(records, job)
    good = (each for index, each in enumerate(records) if fits[index] and index not in broken)
    return [example for record in good for example in example_of(record, job)]
