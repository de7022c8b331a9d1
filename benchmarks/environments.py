"""The Python that runs each system. Peers get environments of their own, made on first use."""

import shutil
import subprocess
import sys
import sysconfig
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
    conda = shutil.which("micromamba") or shutil.which("conda")
    if conda is None:
        sys.exit("The peers come from conda-forge. Install micromamba or conda first.")
    create, install = [conda, "create", "-y", "-c", "conda-forge"], [python, "-m", "pip", "install"]
    if folder.name == "spacy":
        # conda-forge's spaCy lacks this Python, so only the model comes from there.
        model, packages = folder / "model", sysconfig.get_path("purelib", "venv", {"base": folder})
        return [
            [sys.executable, "-m", "venv", str(folder)],
            [*install, "--quiet", "spacy"],
            [*create, "-p", str(model), "--no-deps", "spacy-model-en_core_web_sm=3.8"],
            ["cp", "-r", f"{model}/.", packages],
        ]
    torch = f"torch=={version('torch').split('+')[0]}"  # the same on both sides
    return [
        [*create, "-p", str(folder), "python=3.13", "pip"],  # the newest that gensim builds on
        [*install, "--quiet", torch, "flair==0.15.1", "gensim"],
    ]
