"""CoNLL-U, the format of Universal Dependencies."""

import re

from stackner.data import Sentence
from stackner.datasets.columns import blocks_of
from stackner.datasets.job import Example, ReadJob, examples_of
from stackner.datasets.token_table import TokenTable
from stackner.files import PathLike, open_text

_WIDTH = 10
_FORM, _FEATURES, _MISC = 1, 5, 9
_LAYERS = {"upos": 3, "pos": 4}
_OTHER_LAYERS = {"xpos": 4, "lemma": 2, "feats": _FEATURES, "dependency": 7}
_NAME_TAG = re.compile(r"(?:^|\|)(?:ner?|name)=([^|]+)", re.IGNORECASE)


def read_conllu(path: PathLike, job: ReadJob, has_all_layers: bool = False) -> list[Example]:
    """The syntactic words, with the layers `upos` and `pos`, and the wanted one if the file has it.

    With `has_all_layers`, also `lemma`, `dependency` and one for each feature, such as `tense`.
    """
    table, sentences = TokenTable(path, job, _WIDTH), []
    with open_text(path, job.encoding) as stream:
        blocks = list(blocks_of(stream.read()))
    for block in blocks:
        rows, numbers = [], []
        joined: dict[str, bool] = {}
        for number, line in zip(block.numbers, block.lines, strict=True):
            row = line.split("\t") if "\t" in line else line.split()
            if several := re.fullmatch(r"(\d{1,6})-(\d{1,6})", row[0]):  # words written as one
                first, last = map(int, several.groups())
                joined |= dict.fromkeys(map(str, range(first, min(last, first + 20))), True)
                joined[str(last)] = "SpaceAfter=No" in row[-1]
            elif not re.fullmatch(r"#.*|\d+\.\d+", row[0]):
                rows.append(row)
                numbers.append(number)
        starts_document = any(line.startswith("# newdoc") for line in block.lines)
        if rows and table.add_sentence(rows, numbers, starts_document):
            sentences.append(_sentence(rows, joined))
            wrong = (at for at, row in enumerate(rows) if row[0] != str(at + 1) or not row[_FORM])
            if (at := next(wrong, None)) is not None:
                problem = f"word {at + 1} was expected. Add it, or the blank line before this one"
                table.reject(len(table.rows) - len(rows) + at, problem)
    wanted = ("lemma", "dependency") if has_all_layers else (job.layer,)
    for name, column in (_LAYERS | {k: v for k, v in _OTHER_LAYERS.items() if k in wanted}).items():
        values = table.column(column) if table.rows else []
        labels = {value: ((value, 1.0),) for value in set(values) - {"_"}}
        for sentence, (first, stop) in zip(sentences, table.bounds, strict=True):
            tags = enumerate(values[first:stop])
            sentence.layers[name] = {at: labels[tag] for at, tag in tags if tag in labels}
    for sentence, (first, stop) in zip(sentences, table.bounds, strict=True):
        for at, cells in enumerate(table.rows[first:stop] if has_all_layers else ()):
            for name, value in re.findall(r"([^|=]+)=([^|]+)", cells[_FEATURES]):
                sentence.layers.setdefault(name.lower(), {})[at] = ((value, 1.0),)
    names = [_NAME_TAG.search(row[_MISC]) for row in table.rows]
    table.rows = [
        (row[_FORM], tag[1] if tag else "O") for row, tag in zip(table.rows, names, strict=True)
    ]
    return examples_of(table.labelled(sentences, {1: "ner"} if any(names) else {}))


def _sentence(rows: list[list[str]], joined: dict[str, bool]) -> Sentence:
    text, starts = "", []
    for position, row in enumerate(rows, 1):
        starts.append(len(text))
        is_joined = joined.get(row[0], "SpaceAfter=No" in row[_MISC]) or position == len(rows)
        text += row[_FORM] + " " * (not is_joined)
    return Sentence.from_tokens(text, [row[_FORM] for row in rows], starts)
