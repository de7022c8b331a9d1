"""A model's card: what it is, what it was trained on and how it scored."""

from typing import Any

from stackner.nn.component import Component


def write_card(model: Component, facts: dict[str, Any]) -> str:
    """Markdown, from what the model and its training run recorded."""
    parts = [type(part).__name__ for part in model.modules() if hasattr(part, "embedding_length")]
    lines = {
        "Labels": ", ".join(getattr(model, "label_names", ())),
        "Layer": getattr(model, "label_type", ""),
        "Embeddings": ", ".join(part for part in parts if part != "StackedEmbeddings"),
        "Weights": f"{sum(weight.numel() for weight in model.parameters()):,}",
        "Data": facts.get("data", ""),
        "Teacher": facts.get("teacher", ""),
    }
    if check := facts.get("int8_check"):
        lines["Dev score"] = f"{check['float32']:.4f} in float32, {check['int8']:.4f} in int8"
    for name in ("test_score", "baseline_score", "valid_perplexity"):
        if facts.get(name) is not None:
            lines[name.replace("_", " ").capitalize()] = f"{facts[name]:.4f}"
    listed = "".join(f"- {name}: {value}\n" for name, value in lines.items() if value)
    return f"# A stackner {type(model).__name__}\n\n{listed}"
