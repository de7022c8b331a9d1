"""The Python that runs each system. Peers get environments of their own, made on first use."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "work"
RELEASED_COMMIT = "5055071"


def python_for(library: str) -> str:
    if library in ("stackner", "released"):
        return sys.executable
    folder = WORK / "peers" / ("spacy" if library == "spacy" else "flair")
    python = str(folder / "bin" / "python")
    if not (folder / "ready").exists():
        for command in _set_up(folder, python):
            subprocess.run(command, check=True, stdout=sys.stderr)
        (folder / "ready").touch()
    return python


def source_of(library: str) -> str:
    """The folder to import stackner from: this tree, a copy of the first release, or none."""
    if library != "released":
        return str(ROOT) if library == "stackner" else ""
    if not (folder := WORK / "released").exists():
        subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "-q", RELEASED_COMMIT], check=True)
    return str(folder)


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
