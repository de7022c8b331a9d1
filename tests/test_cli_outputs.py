"""What `stackner tag` writes: tables, lists, masked copies and records to correct."""

import csv
import gzip
import io
import json
import random
from pathlib import Path

import pytest

from stackner import read_sentences
from stackner.cli import main
from stackner.views.rows import table_line

RULES = ["-m", "none", "--rules", "names.csv", "--find", "email"]
TICKETS = [
    {"id": "1", "from": "Mira Holt", "subject": "Ask Holt", "body": 'Mira Holt, "Oslo"\nor not'},
    {"id": "2", "from": "", "subject": "", "body": "Nothing here"},
    {"id": "3", "from": "x", "subject": "For Jon Berg", "body": "Jon Berg is jon@example.org"},
]
MASKED = [
    {"id": "1", "from": "<PER_1>", "subject": "Ask <PER_1>", "body": '<PER_1>, "<LOC_1>"\nor not'},
    TICKETS[1],
    {"id": "3", "from": "x", "subject": "For <PER_1>", "body": "<PER_1> is <EMAIL_1>"},
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("names.csv").write_text("text,label\nMira Holt,PER\nJon Berg,PER\nOslo,LOC\n")
    Path("in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in TICKETS))
    Path("in.json").write_text(json.dumps(TICKETS, indent=1))
    for name, separator in [("in.csv", ";"), ("in.tsv", "\t")]:
        with open(name, "w", newline="") as out:
            writer = csv.DictWriter(out, list(TICKETS[0]), delimiter=separator)
            writer.writeheader()
            writer.writerows(TICKETS)


def tag(arguments):
    return main(["tag", *arguments.split(), *RULES])


def read(name, separator=","):
    text = Path(name).read_bytes()
    text = (gzip.decompress(text) if name.lower().endswith(".gz") else text).decode()
    if "jsonl" in name or "ndjson" in name:
        return list(map(json.loads, text.splitlines()))
    if "json" in name:
        return json.loads(text)
    delimiter = "\t" if "tsv" in name else separator
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.mark.parametrize("source", ["in.jsonl", "in.csv"])
@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "OUT.CSV.GZ"])
def test_a_table_has_a_row_for_each_span_with_the_other_fields(source, name):
    assert tag(f"-i {source} --field body -o {name}") == 0
    rows = read(name)
    assert list(rows[0]) == "text start end label score line id from subject".split()
    assert [(row["id"], row["text"], row["label"]) for row in rows] == [
        ("1", "Mira Holt", "PER"),
        ("1", "Oslo", "LOC"),
        ("3", "Jon Berg", "PER"),
        ("3", "jon@example.org", "EMAIL"),
    ]
    for row in rows:
        assert (
            TICKETS[int(row["id"]) - 1]["body"][int(row["start"]) : int(row["end"])] == row["text"]
        )


def test_a_field_that_only_a_late_record_has_gets_a_column(monkeypatch):
    monkeypatch.setattr("stackner.data.streams._WINDOW_CHARACTERS", 10)
    Path("a.jsonl").write_text('{"text": "Oslo"}\n{"text": "Oslo", "label": [1.50, null]}\n')
    assert tag("-i a.jsonl -o out.csv") == 0
    assert [row["input_label"] for row in read("out.csv")] == ["", "[1.50, null]"]
    with open("a.jsonl") as stdin:  # it can be read only once
        monkeypatch.setattr("sys.stdin", stdin)
        assert tag("--read jsonl -o out.csv") == 0
    assert [row["other_fields"] for row in read("out.csv")] == ["", '{"label": [1.50, null]}']


@pytest.mark.parametrize("name", ["out.json", "out.ndjson", "out.json.gz"])
def test_json_follows_the_suffix(name, monkeypatch):
    monkeypatch.setattr("stackner.data.streams._WINDOW_CHARACTERS", 10)
    assert tag(f"-i in.csv --field body -o {name}") == 0
    assert [(each["id"], len(each["spans"])) for each in read(name)] == [
        ("1", 2),
        ("2", 0),
        ("3", 2),
    ]


def test_an_empty_input_gives_an_empty_list_or_table():
    Path("empty.txt").touch()
    assert tag("-i empty.txt -o out.json") == tag("-i empty.txt -o out.csv") == 0
    assert read("out.json") == [] and Path("out.csv").read_text().startswith("text,start,")


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.jsonl.zst"])
def test_a_format_that_it_cannot_write_is_refused(name, capsys):
    assert tag(f"Oslo -o {name}") == 1
    assert "does not write" in capsys.readouterr().err and not Path(name).exists()


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "+47 22 33"])
def test_text_never_becomes_a_formula(cell):
    Path("a.jsonl").write_text(json.dumps({"text": "Oslo", "=key": cell, "n": -1.5}))
    assert tag("-i a.jsonl -o out.csv") == 0
    (row,) = read("out.csv")
    assert row["'=key"] == f"'{cell}" and row["n"] == "-1.5"


@pytest.mark.parametrize("separator", ",;\t")
def test_rows_read_back_with_the_csv_module(separator):
    chance = random.Random(0)
    for _ in range(300):
        pieces = (chance.choices('a",;\t\r\n ', k=chance.randrange(4)) for _ in range(3))
        cells = [chance.choice('a",') + "".join(piece) for piece in pieces]
        line = io.StringIO(table_line(cells, separator), newline="")
        assert list(csv.reader(line, delimiter=separator)) == [cells]


@pytest.mark.parametrize("fields", ["--field body", "--field subject --field body"])
@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv"])
def test_a_masked_file_keeps_its_shape(suffix, fields):
    assert tag(f"-i in.{suffix} {fields} -f masked -o out.{suffix}") == 0
    assert read(f"out.{suffix}", ";") == MASKED


def test_masked_values_are_gone_from_nested_fields_too(capsys):
    record = {"text": "Mira Holt", "cc": [{"Mira Holt": "by Mira Holt"}], "n": 1, "more": None}
    Path("a.jsonl").write_text(json.dumps(record) + '\n{"text": null}\n{"text": ["Mira Holt"]}')
    assert tag("-i a.jsonl -f masked --field text --field more") == 1
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == [
        {"text": "<PER_1>", "cc": [{"<PER_1>": "by <PER_1>"}], "n": 1, "more": None},
        {"text": None},
    ]


def test_a_masked_table_keeps_its_header_and_byte_order_mark():
    Path("a.csv").write_text("\ufeff,text,n,n\n0,Oslo,1,2\n", encoding="utf-8")
    assert tag("-i a.csv -f masked -o out.csv") == 0
    assert Path("out.csv").read_text(encoding="utf-8") == "\ufeff,text,n,n\n0,<LOC_1>,1,2\n"


@pytest.mark.parametrize(("option", "last"), [("", "<PER_1>"), ("--read lines", "Holt")])
def test_the_lines_of_a_letter_are_masked_together(option, last):
    Path("people.csv").write_text("Mira Holt,PER\n")
    Path("a.txt").write_text("Dear Mira Holt,\n\nIt is done.\nAsk Holt\n")
    assert main(f"tag -m none --rules people.csv -i a.txt -f masked -o b.txt {option}".split()) == 0
    assert Path("b.txt").read_text() == f"Dear <PER_1>,\n\nIt is done.\nAsk {last}\n"


def test_masking_with_a_model_and_rules(capsys):
    text = "Mira Holt wrote to Mira Holt from mira@example.org."
    assert main(["tag", text, "--find", "EMAIL,PHONE", "-f", "masked"]) == 0
    assert capsys.readouterr().out == "<PER_1> wrote to <PER_1> from <EMAIL_1>.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x -m none", "--rules or --find"),
        ("x --find EMIAL", "EMAIL"),
        ("x --rules nope.csv", "nope.csv"),
        ("x --rules names.csv -o names.csv", "both input and output"),
        ("x -m sentiment -f masked", "whole texts"),
        ("-i in.csv in.jsonl -f masked", "mix"),
        ("-i in.csv -f masked -o out.jsonl", "shape"),
    ],
)
def test_a_mistake_is_one_line(arguments, message, capsys):
    assert main(["tag", *arguments.split()]) == 1
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1


@pytest.mark.parametrize(("name", "file"), [("doccano", "a.jsonl"), ("label-studio", "a.json")])
def test_records_to_correct_are_read_back_for_training(name, file):
    Path("a.txt").write_text("😀 Mira Holt left Oslo.\n\nCold.\n", encoding="utf-8")
    assert tag(f"-i a.txt -f {name} -o {file}") == 0
    assert len(read(file)) == 2
    spans = [span for each in read_sentences(file) for span in each.get_spans("ner")]
    assert [(span.text, span.tag) for span in spans] == [("Mira Holt", "PER"), ("Oslo", "LOC")]


@pytest.mark.parametrize("name", ["text", "jsonl", "csv", "conll", "html", "masked"])
def test_a_terminal_is_sent_no_control_characters(name, monkeypatch, capsys):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    Path("a.jsonl").write_text(json.dumps({"text": "\x1b]0;a\x07 Oslo \x9b2J", "b": "\x1b[2J"}))
    assert tag(f"-i a.jsonl -f {name}") == 0
    out = capsys.readouterr().out
    assert "LOC" in out and not set(out) & set("\x1b\x07\x9b")
