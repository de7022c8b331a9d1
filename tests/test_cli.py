import json
import subprocess
import sys

import pytest

from stackner.cli import main

TEXT = "Mira Holt left Oslo."


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("text", "[Mira Holt](PER) left [Oslo](LOC).\n"),
        ("conll", "Mira\tB-PER\nHolt\tI-PER\nleft\tO\nOslo\tB-LOC\n.\tO\n\n"),
    ],
)
def test_formats(name, expected, capsys):
    assert main(["tag", TEXT, "-f", name]) == 0
    assert capsys.readouterr().out == expected


def test_html_keeps_text_as_text(capsys):
    main(["tag", "<script>Oslo</script>", "-f", "html"])
    assert "&lt;script&gt;" in capsys.readouterr().out


def test_standard_input_gives_one_object_a_line(ner):
    command = [sys.executable, "-m", "stackner", "tag", "-f", "jsonl"]
    output = subprocess.check_output(command, input=f"\ufeff{TEXT}\r\n\r\nZoë".encode())
    first, *others = map(json.loads, output.splitlines())
    assert first["spans"] == [
        pytest.approx(span, abs=1e-5) for span in ner.tag(TEXT).to_dict()["spans"]
    ]
    assert [record["text"] for record in (first, *others)] == [TEXT, "", "Zoë"]


def test_files(tmp_path):
    source, out = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_text("Mira\nHolt left Oslo.\n" * 100)
    main(["tag", "-i", str(source), str(source), "--whole", "-o", str(out)])
    assert out.read_text() == "[Mira\nHolt](PER) left [Oslo](LOC).\n" * 200


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x -m nre", "nre"),
        ("x --precision int4", "int4"),
        ("-i missing.txt", "missing.txt"),
        ("-i latin.txt -o kept.txt", "latin.txt, line 1"),
        ("-i latin.txt --encoding nope", "nope"),
        ("-i kept.txt -o kept.txt", "both input and output"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "latin.txt").write_bytes(b"Malm\xf6\n")
    (tmp_path / "kept.txt").write_text("kept")
    assert main(["tag", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and (tmp_path / "kept.txt").read_text() == "kept"
