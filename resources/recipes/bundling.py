"""What the recipes share: the bundled parts, and writing a finished model into the package."""

import torch

from stackner import FlairEmbeddings, WordEmbeddings
from stackner.bundled import BUNDLED_FOLDER, LANGUAGE_MODELS, WORDS
from stackner.model import Model
from stackner.store import save_model


def round_to_half(model: torch.nn.Module) -> None:
    """The model file then takes half the room."""
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(weight.half())


def bundle(name: str, model: Model, uses_parts: bool = False) -> None:
    """With `uses_parts`, the model's first embeddings are the bundled ones, and are left out."""
    shared = {}
    if uses_parts:
        words, *language_models = model.embeddings.parts()[:3]
        assert isinstance(words, WordEmbeddings)
        assert all(isinstance(part, FlairEmbeddings) for part in language_models)
        parts = [words.table, *(part.lm for part in language_models)]
        shared = dict(zip([WORDS, *LANGUAGE_MODELS], parts, strict=True))
    save_model(BUNDLED_FOLDER / f"{name}.safetensors", model, model.facts, shared)
