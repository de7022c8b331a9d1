import csv
import io
import json
import random

import pytest

from stackner import CorpusError
from stackner.datasets import json_files, lines, tables
from stackner.datasets.json_files import json_line, json_records
from stackner.datasets.tables import TableReader


class Pipe(io.StringIO):
    """Counts what is read, and can stay open, so that reading beyond its text would block."""

    def __init__(self, text, is_open=False):
        super().__init__(text, newline="")
        self.is_open = is_open

    def readline(self, limit=-1):
        line = super().readline(limit)
        assert line or not self.is_open, "the reader waited for more"
        return line


def table(content, name="a.csv"):
    problems = []
    reader = TableReader(Pipe(content), name, ["text"], report=problems.append)
    name = reader.names[reader.column("text")] if reader.names else None
    return [fields[name] for _, fields in reader.records()], problems


def records(content):
    problems = []
    return list(json_records(Pipe(content), "a.json", problems.append)), problems


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (
            'id\ttext\n1\t"We stay.\n2\tJon left.\n3\tThen Rome."\n4\tCold.\n',
            ['"We stay.', "Jon left.", 'Then Rome."', "Cold."],
        ),
        ('text\tid\n"We stay.\t1\nRome."\t2\n', ['"We stay.', 'Rome."']),
        ('id\ttext\n1\t"Hi," he said\n2\t"No."\n', ['"Hi," he said', '"No."']),
        ('id\ttext\n1\t"One\n\ntwo ""2"""\n2\tb\n', ['One\n\ntwo "2"', "b"]),
        ('text\tpos\ttag\n"\t"\tO\n', ['"']),
        ('text\nOslo, Rome\n"a\nb"\n', ["Oslo, Rome", "a\nb"]),
        ("Export, May\nid,text\n1,a\n", ["a"]),
        ("Made by,Mira\n\nid,text\n1,a\n", ["a"]),
        ("sep=;\nExport;;\nid;Text;x\n1;a,b;\n;;\n", ["a,b"]),
        ('id, text\n1, "a, b"\n2, c', ["a, b", "c"]),
        ("\n\n", []),
    ],
)
def test_tables_as_people_save_them(content, texts):
    assert table(content) == (texts, [])


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_row_of_data_is_never_the_header(gap):
    with pytest.raises(
        CorpusError, match="line 1: no column is called 'text'.*'id', 'type', 'body'"
    ):
        table(f"id,type,body\n{gap}1,text,Mira left.\n2,text,Jon flew.\n")


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t|")
def test_what_csv_writes_is_read_back(separator, quoting):
    rng = random.Random(0)
    for _ in range(200):
        texts = ["a" + "".join(rng.choices('ab ,;|"\n', k=rng.randint(0, 6))) for _ in range(4)]
        writer = csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting)
        writer.writerows([("id", "text"), *enumerate(texts)])
        assert table(out.getvalue()) == (texts, [])


def test_open_quotes_are_read_a_bounded_number_of_times(monkeypatch):
    parse, fed = TableReader._parse, []
    monkeypatch.setattr(
        TableReader,
        "_parse",
        lambda self, rows, **options: parse(self, (fed.append(x) or x for x in rows), **options),
    )
    texts, problems = table("id,text\n" + '1",x,"y\n' * 500 + "2,kept\n")
    assert texts == ["kept"] and len(problems) == 500 and "line 501:" in problems[-1]
    assert len(fed) < 1100


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize("is_list", [False, True])
def test_json_in_any_layout_and_cut_anywhere(is_list, indent, end, monkeypatch):
    values = [{"text": "é" * n, "n": [n, 1.5, None, {"a": True}]} for n in range(25)]
    parts = [json.dumps(each, indent=indent) for each in ([values] if is_list else values)]
    content = "\n".join(parts).replace("\n", end)
    whole = records(content)
    assert [value for _, value in whole[0]] == values and not whole[1]
    for size in (5, 16, 61):
        monkeypatch.setattr(json_files, "_CHUNK", size)
        assert records(content) == whole


@pytest.mark.parametrize(
    "bad",
    ['{"a": ', '{"a": "b', '{"a": [', "2024 was fine", "[INFO] x", '{\n "a": x,\n "b": 1\n}']
    + ['{"a":' * depth + "1" + "}" * depth for depth in (300, 990, 50_000)]
    + ['{"a": "\udcff"}'],
    ids=lambda bad: ascii(bad[:12]),
)
def test_a_bad_record_costs_itself_alone(bad):
    found, problems = records(f'{{"n": 1}}\n{bad}\n{{"n": 2}}\n{{"n": 3}}\n')
    assert [value["n"] for _, value in found] == [1, 2, 3]
    assert len(problems) == 1 and "line 2:" in problems[0]
    assert found[-1][0] == 4 + bad.count("\n")


def test_a_list_goes_on_after_a_bad_record():
    content = json.dumps([{"n": 1}, {"n": "x"}, {"n": 3}], indent=2).replace('"x"', "x")
    found, (problem,) = records(content)
    assert found == [(2, {"n": 1}), (8, {"n": 3})] and "line 5:" in problem


def test_numbers_keep_their_spelling():
    line = f'{{"a": [1e400, 12345678901234567.89, 1.10, -0, 1E2, 0.5, {"9" * 5000}], "b": "é"}}\n'
    ([(_, record)], _) = records(line)
    assert json_line(record) == line


def test_what_has_arrived_is_given_at_once():
    for content in ('{"text": "a"}\n', '{\n  "text": "a"\n}\n'):
        assert next(json_records(Pipe(content, is_open=True), "-")) == (1, {"text": "a"})
    for content in ('id,text\n1,"a"\n', 'id\ttext\n1\t"a"\n'):
        reader = TableReader(Pipe(content, is_open=True), "-", ["text"])
        assert next(reader.records()) == (2, {"id": "1", "text": "a"})


def test_a_line_over_the_limit(monkeypatch):
    for module in (lines, tables, json_files):
        monkeypatch.setattr(module, "LONGEST_TEXT", 100)
    monkeypatch.setattr(json_files, "_CHUNK", 32)
    stream = Pipe("x" * 1000)
    with pytest.raises(CorpusError, match="line 1: over the limit"):
        TableReader(stream, "a.csv", ["text"])
    assert stream.tell() < 200
    texts, (problem,) = table(f"id,text\n1,{'x' * 1000}\n2,b\n")
    assert texts == ["b"] and "line 2: over the limit" in problem
    found, (problem,) = records(f'{{"a": "{"x" * 1000}"}}\n{{"a": 1}}\n')
    assert found == [(2, {"a": 1})] and "line 1: over the limit" in problem
    assert len(records(json.dumps([{"a": 1}] * 500))[0]) == 500
