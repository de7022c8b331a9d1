"""The Python that runs each system. Peers get environments of their own, made on first use."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

WORK = Path(__file__).resolve().parent.parent / "work"


def python_for(library: str) -> str:
    if library == "stackner":
        return sys.executable
    folder = WORK / "peers" / ("spacy" if library == "spacy" else "flair")
    python = str(folder / "bin" / "python")
    if not (folder / "ready").exists():
        for command in _set_up(folder, python):
            subprocess.run(command, check=True, stdout=sys.stderr)
        (folder / "ready").touch()
    return python


def _set_up(folder: Path, python: str) -> list[list[str]]:
    if folder.name == "spacy":
        conda = shutil.which("micromamba") or shutil.which("conda")
        if conda is None:
            sys.exit("spaCy's model comes from conda-forge. Install micromamba or conda first.")
        packages = ["python=3.11", "spacy", "spacy-model-en_core_web_sm", "click"]
        return [[conda, "create", "-y", "-p", str(folder), "-c", "conda-forge", *packages]]
    install = [python, "-m", "pip", "install", "--quiet"]
    return [
        [sys.executable, "-m", "venv", str(folder)],
        [*install, f"torch=={version('torch').split('+')[0]}"],  # the same torch on both sides
        [*install, "flair==0.15.1", "gensim"],  # Flair brings transformers with it
    ]
