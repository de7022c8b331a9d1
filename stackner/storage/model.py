"""What everything that is saved as a file of its own shares: facts from training, and a card."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from stackner.files import PathLike, writing_text
from stackner.storage.description import parts_in
from stackner.storage.facts import Facts
from stackner.storage.saveable import Saveable
from stackner.storage.store import MODEL_FILE, distinct, save_model


class Model(Saveable):
    def __init__(self) -> None:
        super().__init__()
        self.facts = Facts()

    if TYPE_CHECKING:  # each kind is a torch module, or stands for one

        def __getattr__(self, name: str) -> Any: ...

    def get_ready(self, path: PathLike) -> None:
        """The last step of loading from `path`."""

    def save(self, path: PathLike) -> None:
        """Write one safetensors file. An interrupted write leaves any earlier file whole."""
        save_model(path, self, self.facts)

    def export(self, folder: PathLike) -> None:
        """Write the model and its card, as a folder to upload to the Hugging Face hub.

        A README.md that is already there is kept.
        """
        self.save(Path(folder) / MODEL_FILE)
        if not (readme := Path(folder) / "README.md").exists():
            with writing_text(readme) as out:
                out.write(f"---\nlibrary_name: stackner\n---\n{self.card}")

    @property
    def card(self) -> str:
        """In Markdown: what the model is, what it was trained on and how it scored."""
        if (facts := self.facts).card:
            return facts.card
        part = self.as_part()
        kinds = [each.kind for each in parts_in(part.settings.get("embeddings"))]
        shown = [kind for kind in kinds if kind.endswith("Embeddings") or "custom." in kind]
        lines = {
            "Labels": ", ".join(getattr(self, "label_names", ())),
            "Layer": getattr(self, "label_type", ""),
            "Embeddings": ", ".join(kind for kind in shown if kind != "StackedEmbeddings"),
            "Weights": f"{sum(array.size for array in distinct(part.arrays).values()):,}",
            "Data": facts.data,
            "Teacher": facts.teacher,
        }
        if check := facts.int8_check:
            lines["Dev score"] = f"{check.float32:.4f} in float32, {check.int8:.4f} in int8"
        scores = {
            "Test score": facts.test_score,
            "Baseline score": facts.baseline_score,
            "Valid perplexity": facts.valid_perplexity,
        }
        lines |= {name: f"{score:.4f}" for name, score in scores.items() if score is not None}
        listed = "".join(f"- {name}: {value}\n" for name, value in lines.items() if value)
        return f"# A stackner {type(self).__name__}\n\n{listed}"
