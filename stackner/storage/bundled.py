"""The models that ship in the package."""

from pathlib import Path

BUNDLED_FOLDER = Path(__file__).parent.parent / "pretrained"
BUNDLED = "bundled:"  # before a name, it rules out a folder that is called the same
WORDS = "words-small"
LANGUAGE_MODELS = ("news-forward-small", "news-backward-small")
_ALIASES = {"en-sentiment": "sentiment"}


def bundled_files() -> dict[str, Path]:
    files = dict(sorted((file.stem, file) for file in BUNDLED_FOLDER.glob("*.safetensors")))
    return files | {alias: files[name] for alias, name in _ALIASES.items() if name in files}
