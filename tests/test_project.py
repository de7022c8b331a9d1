"""The import rules, the example scripts and the examples in the docs."""

import inspect
import operator
import re
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT

import stackner
from stackner.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def modules_after(program):
    command = [sys.executable, "-c", f"import sys; {program}; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


def test_text_and_corpora_load_no_torch():
    program = "import stackner.cli; from stackner import ColumnCorpus, Document; Document('A b.')"
    assert not {"torch", "numba"} & modules_after(program)


def test_tagging_loads_nothing_that_it_does_not_use():
    program = "from stackner.cli import main; main(['tag', 'Oslo'])"
    unused = {"torch", "seqeval", "numba", "huggingface_hub", "transformers"}
    assert not unused & modules_after(program)


def test_imports_keep_to_their_layers():
    pytest.importorskip("importlinter")
    program = "from importlinter.cli import lint_imports as lint; exit(lint(no_cache=True))"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_every_export_exists():
    assert all(callable(getattr(stackner, name)) for name in stackner.__all__)
    assert stackner.nn.Classifier is stackner.models.Classifier


def test_the_example_scripts(tmp_path):
    def run(name):
        return subprocess.check_output(
            [sys.executable, ROOT / "examples" / name], cwd=tmp_path, text=True
        )

    assert "Perplexity" in run("train_language_model.py")
    assert float(re.search(r"Test F1: (\S+)", run("train_tagger.py"))[1]) > 0.4
    assert '"University of Washington" → ORG' in run("predict_spans.py")
    assert '"Bergen"/LOC' in run("distil.py")


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("ablation", 5),
        ("classify_texts", 2),
        ("every_embedding", 3),
        ("other_tasks", 1),
        ("seven_systems", 7),
        ("transformer_tagger", 1),
    ],
)
def test_the_experiments_run_on_the_samples(name, rows, tmp_path):
    command = [sys.executable, ROOT / "examples" / f"{name}.py", "--epochs", "1"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).count("baseline") == rows


def test_the_reference_is_whole_and_true():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in stackner.__all__ if f"`{name}" not in text] == []
    for name, listed in re.findall(r"`([\w.]+)\((.*?)\)`", text):
        if name.split(".")[0] in set(stackner.__all__) - {"load"}:
            actual = inspect.signature(operator.attrgetter(name)(stackner)).parameters.values()
            shown = inspect.signature(eval(f"lambda {listed}: None")).parameters.values()
            wanted = [(each.name, each.default) for each in actual if each.name != "self"]
            assert [(each.name, each.default) for each in shown] == wanted, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs(page, tmp_path, monkeypatch, capsys):
    """Python blocks run in order and print their `# →` lines; `$ stackner` lines print theirs."""
    monkeypatch.chdir(tmp_path)
    for folder in ("resources", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "example"}
    for language, block in re.findall(r"```(python|console)\n(.*?)```", text, re.DOTALL):
        if "import ray" in block:
            continue  # test_scale runs it, on a Ray of its own
        if "import spacy" in block:
            pytest.importorskip("spacy")
        if language == "python":
            exec(block, names)
            expected = re.findall(r"# → (.*)", block)
        else:
            lines = block.splitlines()
            assert all(main(shlex.split(line)[2:]) == 0 for line in lines if line.startswith("$ "))
            expected = [line for line in lines if not line.startswith("$ ")]
        # The last digits of a score vary with the CPU.
        printed, *expected = (
            re.sub(r"0\.\d{2,}", "0.", part) for part in [capsys.readouterr().out, *expected]
        )
        assert [line for line in expected if line not in printed] == []
    for link in re.findall(r"\]\(([\w./-]+\.\w+|[\w./-]+/)[)#]", text):
        assert (page.parent / link).exists(), link
