"""The command line replaces no input, and leaves no file more exposed than it was."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from stackner.cli import main
from stackner.files import replacing, writing_text

TAG = [sys.executable, "-m", "stackner", "tag", "-m", "none", "--find", "EMAIL"]
on_posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX files and signals")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f").mkdir()
    Path("f/1.txt").write_text("Oslo B-LOC\n")
    Path("f/2.txt").write_text("Rome B-LOC\n")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@on_posix
@pytest.mark.parametrize(
    "command",
    [
        "tag -i f -o f/2.txt",
        "tag -i f -o link.txt",
        "tag -i f/2.txt -o hard.txt",
        "convert f -o f/2.txt",
        "convert b.ann -o b.txt",
        "evaluate f --predictions f/2.txt",
        "tag Oslo -m run -o run/model.safetensors",
    ],
)
def test_an_input_is_never_the_output(command, capsys):
    Path("link.txt").symlink_to("f/2.txt")
    os.link("f/2.txt", "hard.txt")
    Path("run").mkdir()
    for name in ("b.ann", "b.txt", "run/model.safetensors"):
        Path(name).write_text("kept")
    before = contents()
    assert main(command.split()) == 1
    assert "both input and output" in capsys.readouterr().err and contents() == before


@pytest.mark.parametrize(
    ("arguments", "redirected"),
    [
        ("-o f/1.txt", {"stdin": "r"}),
        ("-i f/1.txt", {"stdout": "a"}),
        ("-i f", {"stdout": "a"}),
        ("", {"stdin": "r", "stdout": "a"}),
    ],
)
def test_nor_through_the_shell(arguments, redirected, monkeypatch):
    before = contents()
    with open("f/1.txt") as reading, open("f/1.txt", "a") as appending:
        for name, mode in redirected.items():
            monkeypatch.setattr(sys, name, {"r": reading, "a": appending}[mode])
        assert main(["tag", *arguments.split()]) == 1
    assert contents() == before


def test_a_new_file_in_the_input_folder_is_not_read():
    assert main([*TAG[3:], "-i", "f", "-o", "f/3.jsonl"]) == 0
    assert Path("f/3.jsonl").read_text().count("\n") == 2


@on_posix
def test_dev_stdout_appends_to_a_log():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run([*TAG, "later", "-o", "/dev/stdout"], stdout=log, check=True)
        with writing_text(f"/dev/fd/{log.fileno()}") as out:
            out.write("last\n")
    assert Path("log").read_text() == "earlier\nlater\nlast\n"


@on_posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_mode(mode):
    Path("f/1.txt").chmod(mode)
    with replacing("f/1.txt") as scratch:
        assert scratch.stat().st_mode & 0o777 & ~mode == 0
    assert Path("f/1.txt").stat().st_mode & 0o777 == mode


@on_posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_stopped_run_leaves_the_old_output_and_nothing_else(name):
    number = getattr(signal, name)
    Path("f/1.txt").chmod(0o600)
    before = contents()
    with subprocess.Popen(
        [*TAG, "-o", "f/1.txt"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"Oslo\n")
        process.stdin.flush()
        while not (scratch := list(Path("f").glob(".*"))):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        assert scratch[0].stat().st_mode & 0o777 == 0o600
        process.send_signal(number)
        assert process.wait() == 128 + number
    assert contents() == before
