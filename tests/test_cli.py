import gzip
import json
import signal
import subprocess
import sys

import pytest
from conftest import SAMPLES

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


def test_only_training_imports_torch(tmp_path):
    (tmp_path / "scored.txt").write_text("Oslo B-LOC B-LOC\n")
    commands = [
        ["tag", TEXT, "--find", "EMAIL,PHONE", "-f", "masked"],
        ["tag", "-i", str(SAMPLES / "annotations.jsonl"), "-m", "upos", "-o", "out.csv"],
        ["convert", str(SAMPLES / "annotations.jsonl"), "-o", "out.conll"],
        ["evaluate", str(SAMPLES / "ner" / "test.txt"), "--errors", "out.html"],
        ["score", "scored.txt"],
        ["info", "ner"],
        ["warm-up", "-m", "sentiment"],
    ]
    program = f"from stackner.cli import main; assert not any(map(main, {commands!r}))"
    program += "; import sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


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
    source.write_text("She left the Bank of\nEngland.\n" * 100)
    main(["tag", "-i", str(source), "--read", "whole", "-o", str(out)])
    assert out.read_text() == "She left the [Bank of\nEngland](ORG).\n" * 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x -m nre", "nre"),
        ("x --device cuda:99", "cuda:99"),
        ("x --threshold 50", "from 0 to 1"),
        ("-i kept.txt --read csv", "--field"),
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


def tagged(capsys, *arguments):
    status = main(["tag", "-f", "jsonl", *map(str, arguments)])
    out, err = capsys.readouterr()
    return status, list(map(json.loads, out.splitlines())), err


def test_jsonl_fields_are_carried_and_bad_records_lose_no_others(tmp_path, capsys):
    lines = [
        json.dumps({"id": 1, "Body": TEXT, "spans": "gold"}).encode(),
        b'{"id": 2, "Body": "cut',
        b"",
        b'{"id": 3, "Body": null}',
        b'{"id": 4, "Body": "Malm\xf6"}',
        b'{"id": 5, "Body": "Oslo \\ud83d"}',
    ]
    (source := tmp_path / "in.jsonl.gz").write_bytes(gzip.compress(b"\n".join(lines)))
    status, records, err = tagged(capsys, "-i", source, "--field", "body")
    assert status == 1 and [record["id"] for record in records] == [1, 5]
    assert records[0]["input_spans"] == "gold" and len(records[0]["spans"]) == 2
    assert all(f"line {number}:" in err for number in (2, 4, 5))


@pytest.mark.parametrize("separator", ",;\t|")
def test_csv_as_spreadsheets_save_it(separator, tmp_path, capsys):
    rows = ["\ufeffExport of May", "", "ID,Text", '1,"Mira Holt\r\nsaid ""no""."', ",", "2,Oslo"]
    (source := tmp_path / "in.csv").write_text(
        "\r\n".join(rows).replace(",", separator), newline=""
    )
    status, records, _ = tagged(capsys, "-i", source)
    assert status == 0
    assert [(r["ID"], r["text"]) for r in records] == [
        ("1", 'Mira Holt\r\nsaid "no".'),
        ("2", "Oslo"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.json", json.dumps([{"text": "Oslo, Rome"}, {"text": "b"}], indent=1)),
        ("in.json", '["Oslo, Rome", "b"]'),
        ("in.json", '{"text": "Oslo, Rome"}\n{"text": "b"}'),
        ("in.csv", 'id, text\n1, "Oslo, Rome"\n2, b'),
    ],
)
def test_other_layouts_give_the_same_texts(name, content, tmp_path, capsys):
    (tmp_path / name).write_text(content)
    status, records, _ = tagged(capsys, "-i", tmp_path / name)
    assert status == 0 and [record["text"] for record in records] == ["Oslo, Rome", "b"]


def test_an_open_quote_costs_one_row(tmp_path, capsys):
    (source := tmp_path / "in.csv").write_text('id,text\n1,"Oslo\n2,Bergen\n3,a,b\n4,"Rome"\n')
    status, records, err = tagged(capsys, "-i", source)
    assert status == 1 and [record["id"] for record in records] == ["2", "4"]
    assert "line 2:" in err and "line 4:" in err


def test_a_folder_holds_a_text_in_each_file(tmp_path, capsys):
    (tmp_path / "a.txt").write_text("She left the Bank of\nEngland.")
    (tmp_path / "b.pdf").write_bytes(b"%PDF\0\xff")
    (tmp_path / ".hidden").write_text("Oslo")
    _, (record,), err = tagged(capsys, "-i", tmp_path)
    assert record["file"].endswith("a.txt") and record["spans"][0]["text"] == "Bank of\nEngland"
    assert "b.pdf" in err


def test_colour_passes_on_no_control_characters(capsys):
    main(["tag", "\x1b]0;title\x07 Mira Holt left.", "-f", "colour"])
    out = capsys.readouterr().out
    assert "\x1b[1;34m[Mira Holt](PER)\x1b[0m" in out and "\x1b]" not in out


def test_a_classifier_labels_the_whole_text(capsys):
    _, (record,), _ = tagged(capsys, "A fine film. I loved it.", "-m", "en-sentiment")
    assert record["spans"] == [] and record["labels"][0]["label"] == "POSITIVE"


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")
@pytest.mark.parametrize(("is_interrupted", "status"), [(False, 0), (True, 130)])
def test_a_closed_pipe_and_ctrl_c_end_cleanly(is_interrupted, status, tmp_path):
    (source := tmp_path / "in.txt").write_text(f"{TEXT}\n" * 100_000)
    command = [sys.executable, "-m", "stackner", "tag", "-i", source]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        process.stdout.readline()
        if is_interrupted:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("annotations.jsonl", "ner/test.txt"),
        ("topics/train.txt", "topics/test.txt"),
        ("parts-of-speech.conllu", "parts-of-speech.conllu"),
    ],
)
def test_train_then_evaluate(train, test, tmp_path, capsys):
    train, test, model = str(SAMPLES / train), str(SAMPLES / test), str(tmp_path / "model")
    command = ["train", "--train", train, "--test", test, "-o", model]
    assert main([*command, "--epochs", "12", "--folds", "2"]) == 0
    out, err = capsys.readouterr()
    assert "sentences" in err and "Memorising baseline" in out
    assert (tmp_path / "model" / "curves.svg").read_text().count("<polyline") == 3
    assert main(["evaluate", "-m", model, test, "--errors", str(tmp_path / "errors.html")]) == 0
    (row,) = [line for line in capsys.readouterr().out.splitlines() if line.startswith("micro")]
    assert row in out and float(row.split()[-2]) > 0.6
    assert main(["info", model]) == 0 and "Test score" in capsys.readouterr().out


def test_own_language_models_and_a_distilled_student(tmp_path, capsys):
    text, lm, student = str(SAMPLES / "text.txt"), str(tmp_path / "lm"), str(tmp_path / "student")
    assert main(["train-lm", text, "-o", lm, "--backward", "--hidden-size", "16"]) == 0
    command = ["distill", "--teacher", "ner", "--text", text, "--embeddings", lm, "words-small"]
    assert main([*command, "-o", student, "--batch-size", "4", "--epochs", "8"]) == 0
    capsys.readouterr()
    assert main(["tag", "-m", student, "She went to Oslo."]) == 0
    assert "[Oslo](LOC)" in capsys.readouterr().out
