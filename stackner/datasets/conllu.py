"""CoNLL-U, the format of Universal Dependencies."""

import re

from stackner.data import Sentence
from stackner.datasets.columns import blocks_of
from stackner.datasets.table import Table
from stackner.files import PathLike, open_text

_WIDTH = 10
_FORM, _MISC = 1, 9
_LAYERS = {"upos": 3, "pos": 4}
_OTHER_LAYERS = {"xpos": 4, "lemma": 2, "feats": 5, "dependency": 7}
_NAME_TAG = re.compile(r"(?:^|\|)(?:ner?|name)=([^|]+)", re.IGNORECASE)


def read_conllu(path: PathLike, layer: str, encoding: str) -> list[Sentence]:
    """The syntactic words, with the layers `upos` and `pos`, and `layer` if the file has it."""
    table, sentences = Table(path, _WIDTH), []
    with open_text(path, encoding) as stream:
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
        if not rows:
            continue
        table.add_sentence(rows, numbers, any(line.startswith("# newdoc") for line in block.lines))
        text, starts = "", []
        for position, row in enumerate(rows, 1):
            if row[0] != str(position) or not row[_FORM]:
                problem = f"word {position} was expected. Is a blank line or the word missing?"
                table.refuse(len(table.rows) - len(rows) + position - 1, problem.rstrip("?"))
            starts.append(len(text))
            is_joined = joined.get(row[0], "SpaceAfter=No" in row[_MISC]) or position == len(rows)
            text += row[_FORM] + " " * (not is_joined)
        sentences.append(Sentence.from_tokens(text, [row[_FORM] for row in rows], starts))
    for name, column in (_LAYERS | {k: v for k, v in _OTHER_LAYERS.items() if k == layer}).items():
        values = table.column(column) if table.rows else []
        for sentence, (first, stop) in zip(sentences, table.bounds, strict=True):
            tags = enumerate(values[first:stop])
            sentence.layers[name] = {at: ((tag, 1.0),) for at, tag in tags if tag != "_"}
    names = [_NAME_TAG.search(row[_MISC]) for row in table.rows]
    table.rows = [
        (row[_FORM], tag[1] if tag else "O") for row, tag in zip(table.rows, names, strict=True)
    ]
    return table.labelled(sentences, {1: "ner"} if any(names) else {})
