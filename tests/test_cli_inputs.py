"""What `stackner tag` reads: no row is lost, no value changed, and no input held up."""

import gzip
import json
import random
import re
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc

import pytest

from stackner.cli import main
from stackner.data.streams import windows, with_pauses

PROSE = [
    "The committee met on Thursday and agreed, after a very long debate, that the Bank of England "
    "should be asked to explain its decision to the people who had lost their savings in New York "
    "and elsewhere. Nobody expected an answer before the end of the year.",
    "Later that evening the chair of the committee, who had said very little, telephoned Mira Holt "
    "and asked her to write the letter, which she did on the train home.",
]


@pytest.fixture
def tagged(tmp_path, capsys):
    def run(name, content, *arguments):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["tag", "-i", str(tmp_path / name), "-f", "jsonl", *arguments])
        out, run.errors = capsys.readouterr()
        run.output = out
        return status, list(map(json.loads, out.splitlines()))

    return run


def names_in(records):
    return [" ".join(span["text"].split()) for record in records for span in record["spans"]]


def test_bare_quotes_in_tsv_swallow_no_rows(tagged):
    status, records = tagged(
        "a.tsv", 'id\ttext\n1\t"We stay.\n2\tJon left.\n3\tThen Rome."\n4\tCold.\n'
    )
    assert status == 0
    assert [each["text"] for each in records] == ['"We stay.', "Jon left.", 'Then Rome."', "Cold."]


def test_a_data_row_is_never_the_header(tagged):
    assert tagged("a.csv", "id,type,body\n1,text,Mira left.\n2,text,Jon flew.\n") == (1, [])
    assert "'id', 'type', 'body'" in tagged.errors


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,title,body\n1,Mira Holt left.,She flew to Oslo.\n2,,It rained.\n"),
        (
            "a.jsonl",
            '{"id": "1", "title": "Mira Holt left.", "body": "She flew to Oslo."}\n'
            '{"id": "2", "body": "It rained."}\n',
        ),
    ],
)
def test_every_field_that_is_named_is_tagged(name, content, tagged):
    status, records = tagged(name, content, "--field", "title", "--field", "body")
    assert status == 0 and names_in(records) == ["Mira Holt", "Oslo"]
    assert [(each["id"], each["field"], each["text"]) for each in records] == [
        ("1", "title", "Mira Holt left."),
        ("1", "body", "She flew to Oslo."),
        ("2", "title", ""),
        ("2", "body", "It rained."),
    ]


def test_a_misspelt_field_is_an_error_though_another_is_there(tagged):
    status, _ = tagged("a.jsonl", '{"title": "a", "body": "b"}', "--field=titel", "--field=body")
    assert status == 1 and "'titel'" in tagged.errors


def test_plain_text_has_no_fields(tagged):
    assert tagged("a.log", '{"body": "Oslo"}', "--field", "body") == (1, [])
    assert "--read jsonl" in tagged.errors


def test_numbers_are_carried_as_they_were_written(tagged):
    numbers = '"a": 1e400, "b": 12345678901234567.89, "c": [1.10, -0]'
    assert tagged("a.jsonl", f'{{{numbers}, "text": "x"}}')[0] == 0
    assert numbers in tagged.output


@pytest.mark.parametrize("depth", [990, 100_000])
def test_a_deeply_nested_record_is_one_bad_record(depth, tagged):
    deep = '{"text": "b", "x": ' + "[" * depth + "]" * depth + "}"
    status, records = tagged("a.jsonl", f'{{"text": "a"}}\n{deep}\n{{"text": "c"}}\n')
    assert status == 1 and [each["text"] for each in records] == ["a", "c"]
    assert "line 2" in tagged.errors


def test_suffixes_in_capitals(tagged):
    _, (record,) = tagged("X.CSV.GZ", gzip.compress(b"id,text\n7,It rained.\n"))
    assert record == {"id": "7", "text": "It rained.", "spans": []}


def test_the_lines_before_the_cut_in_a_gzip_file_are_tagged(tagged):
    whole = gzip.compress(b"It rained.\n" * 50)
    status, records = tagged("a.txt.gz", whole[:-4], "-m", "none", "--find", "EMAIL")
    assert (status, len(records)) == (1, 50) and "gzip" in tagged.errors


def test_an_endless_line_is_refused_in_bounded_memory(tagged, monkeypatch):
    monkeypatch.setattr("stackner.datasets.lines.LONGEST_TEXT", 10_000)
    content = gzip.compress(b"a" * 30_000_000, 1)
    tracemalloc.start()
    result = tagged("a.gz", content, "--read", "csv", "-m", "none", "--find", "EMAIL")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result == (1, []) and "limit" in tagged.errors and peak < 15_000_000


def test_each_unbalanced_quote_costs_its_own_row(tagged):
    status, records = tagged("a.csv", "id,text\n" + '1,a "b","c\n' * 3000 + "2,Cold.\n")
    assert status == 1 and [each["id"] for each in records] == ["2"]
    assert "3000 were left out" in tagged.errors


def test_memory_does_not_grow_with_the_fields_that_are_only_carried(tmp_path):
    line = json.dumps({"title": "Hello", "body": ["x" * 100_000]}) + "\n"
    (source := tmp_path / "in.jsonl").write_text(line * 500)
    arguments = ["tag", "-i", str(source), "--field", "title", "-o", str(tmp_path / "out.jsonl")]
    tracemalloc.start()
    assert main([*arguments, "-m", "none", "--find", "EMAIL"]) == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < source.stat().st_size / 2 < (tmp_path / "out.jsonl").stat().st_size


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_wrapped_prose_gives_the_spans_of_unwrapped_prose(end, tagged):
    _, expected = tagged("a.txt", "\n\n".join(PROSE))
    for width in (60, 72, 84):
        wrapped = "\n\n".join(textwrap.fill(each, width) for each in PROSE)
        _, records = tagged("a.txt", wrapped.replace("\n", end))
        assert names_in(records) == names_in(expected) and "Bank of England" in names_in(records)
        assert "\n".join(each["text"] for each in records) == wrapped


def test_a_paragraph_is_whole_wherever_the_file_is_cut_into_runs(tagged, monkeypatch):
    monkeypatch.setattr("stackner.cli.prose._RUN_OF_LINES", 500)
    paragraphs = [textwrap.fill(each, 72) for each in PROSE] * 20
    _, records = tagged("a.txt", "\n\n".join(paragraphs), "-m", "none", "--find", "EMAIL")
    assert [each["text"] for each in records if each["text"]] == paragraphs


def test_wrapped_prose_is_masked_as_one_text(tmp_path, capsys):
    (names := tmp_path / "names.csv").write_text("text,label\nMira Holt,PER\n")
    letter = "\n\n".join(["Dear Holt,", *(textwrap.fill(each, 72) for each in PROSE)]) + "\n"
    (source := tmp_path / "letter.txt").write_text(letter)
    main(["tag", "-i", str(source), "-m", "none", "--rules", str(names), "-f", "masked"])
    assert capsys.readouterr().out == re.sub(r"(Mira\s)?Holt", "<PER_1>", letter)


@pytest.mark.parametrize(
    "lines",
    [
        ["London", "Paris", "Berlin"],
        PROSE,
        ["great phone and the battery lasts", "", "would not buy again", "arrived late"],
    ],
)
def test_one_text_a_line_is_one_record_a_line(lines, tagged):
    assert [each["text"] for each in tagged("a.txt", "\n".join(lines))[1]] == lines


def test_read_lines_joins_none(tagged):
    lines = textwrap.wrap(PROSE[0], 72)
    _, records = tagged("a.txt", "\n".join(lines), "--read", "lines")
    assert [each["text"] for each in records] == lines


@pytest.mark.parametrize(("name", "start"), [("page.html", ""), ("saved", "<!DOCTYPE html>\n")])
def test_a_page_is_one_text_whose_markup_is_skipped(name, start, tagged):
    page = (
        f'{start}<script>\nvar Google = "Microsoft";\n</script>\n<ul\n class="post">\n'
        "<li>We flew to New&nbsp;York.</li>\n</ul>\n"
    )
    _, (record,) = tagged(name, page)
    assert record["text"] == page
    assert [page[each["start"] : each["end"]] for each in record["spans"]] == ["New&nbsp;York"]


@pytest.mark.parametrize(
    ("layout", "head", "line"),
    [
        ([], "", "Write to a@example.org.\n"),
        (["--read", "jsonl"], "", '{"text": "Write to a@example.org."}\n'),
        (["--read", "csv"], "id,text\n", "1,Write to a@example.org.\n"),
    ],
)
def test_an_open_pipe_is_answered(layout, head, line):
    command = [sys.executable, "-m", "stackner", "tag", "-m", "none", "--find", "EMAIL", *layout]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tag:
        (watchdog := threading.Timer(60, tag.kill)).start()
        # The second write ends in the middle of a record, as a buffered writer's may.
        for written, count in [(head + line * 200, 200), (line + line[:9], 1), (line[9:], 1)]:
            tag.stdin.write(written)
            tag.stdin.flush()
            answers = [tag.stdout.readline() for _ in range(count)]
            assert answers == ["Write to [a@example.org](EMAIL).\n"] * count
        watchdog.cancel()
    assert tag.returncode == 0


def test_pauses_lose_and_reorder_nothing(monkeypatch):
    monkeypatch.setattr("stackner.data.streams._PATIENCE_SECONDS", 0.002)
    chance = random.Random(0)
    items = ["x" * chance.randrange(1, 9000) for _ in range(300)]

    def slowly():
        for item in items:
            time.sleep(0.01 * (chance.random() < 0.05))
            yield item
        raise EOFError

    runs = []
    with pytest.raises(EOFError):
        runs.extend(windows(with_pauses(slowly(), len), len))
    assert [item for run in runs for item in run] == items and [] in runs
