"""ELMo's deep contextual word vectors."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from stackner.data.batch import Batch
from stackner.embeddings.base import TokenEmbeddings
from stackner.files import PathLike
from stackner.nn.elmo import ELMo
from stackner.nn.elmo_files import read_options, read_weights
from stackner.nn.leaves import with_tuned_linears

_MODES: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "all": lambda layers: torch.cat(layers, 1),
    "top": lambda layers: layers[-1],
    "average": lambda layers: torch.stack(layers).mean(0),
}


class ELMoEmbeddings(TokenEmbeddings):
    """Frozen. `embedding_mode` joins `"all"` the layers, or takes the `"top"` or the `"average"`.

    Each sentence is read from the zero state, so its vectors never depend on earlier ones.
    """

    def __init__(
        self,
        options_file: PathLike | dict[str, Any],
        weight_file: PathLike | None,
        embedding_mode: str = "all",
    ) -> None:
        super().__init__()
        if embedding_mode not in _MODES:
            raise ValueError(f"embedding_mode is one of {', '.join(_MODES)}.")
        options = options_file if isinstance(options_file, dict) else read_options(options_file)
        self.options = options
        self.network = ELMo(options).requires_grad_(False)
        if weight_file is not None:
            read_weights(weight_file, self.network)
        self.embedding_mode = embedding_mode
        layers = options["lstm"]["n_layers"] + 1 if embedding_mode == "all" else 1
        self.embedding_length = 2 * options["lstm"]["projection_dim"] * layers

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"options_file": self.options, "weight_file": None}

    def forward(self, batch: Batch) -> Tensor:
        return _MODES[self.embedding_mode](self.network(batch.sentence_words))

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        network = with_tuned_linears(self.network, precision)
        return lambda batch: _MODES[self.embedding_mode](network(batch.sentence_words))
