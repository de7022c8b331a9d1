"""Embeddings and encoder layers, rebuilt from the tuned leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from stackner.data.batch import Batch
from stackner.embeddings.base import Embeddings
from stackner.nn.leaves import affine, lstm_weights, with_tuned_linears
from stackner.nn.recurrent import RecurrentLayer
from stackner.runtime.lstm import TunedLayer
from stackner.runtime.products import TunedLinear
from stackner.runtime.threads import map_in_threads

# Embeddings with this many weights take long enough to repay a thread, even for one sentence.
_HEAVY_WEIGHTS = 1_000_000


class TunedEncoder:
    """From a batch to blocks of columns, `[tokens, width]` for each of `widths`."""

    def __init__(
        self,
        embeddings: Embeddings,
        reprojection: nn.Linear | None,
        layers: Sequence[Any],
        precision: str,
    ) -> None:
        parts = embeddings.parts()
        self._parts = [part.tuned(precision) for part in parts]
        rnns = [module for module in embeddings.modules() if isinstance(module, nn.RNNBase)]
        heavy = sum(4 * rnn.hidden_size**2 >= _HEAVY_WEIGHTS for rnn in rnns)
        # In wider types, two such models would push each other out of the cache.
        self._is_side_by_side = heavy > 1 and precision == "int8"
        widths = [part.embedding_length for part in parts]
        self._reprojection = None
        if reprojection is not None and not _folds(reprojection, layers):
            self._reprojection = TunedLinear(*affine(reprojection), widths, precision)
            widths, reprojection = [reprojection.out_features], None
        self._layers: list[TunedLayer | _PlainLayer] = []
        for layer in layers:
            self._layers.append(
                TunedLayer(
                    [lstm_weights(rnn)[0] for rnn in layer.directions],
                    widths,
                    precision,
                    affine(reprojection) if reprojection else None,
                )
                if _is_lstm(layer)
                else _PlainLayer(layer, precision)
            )
            widths, reprojection = self._layers[-1].widths, None
        self.widths = widths

    def __call__(self, batch: Batch) -> list[np.ndarray]:
        blocks = map_in_threads(
            lambda part: part(batch).float().numpy(), self._parts, self._is_side_by_side
        )
        if self._reprojection is not None:
            blocks = [self._reprojection(blocks)]
        for layer in self._layers:
            blocks = layer(blocks, batch.lengths)
        return blocks


def _is_lstm(layer: nn.Module) -> bool:
    return isinstance(layer, RecurrentLayer) and isinstance(layer.directions[0], nn.LSTM)


def _folds(reprojection: nn.Linear, layers: Sequence[RecurrentLayer]) -> bool:
    """Whether one product with the first LSTM's input weights is cheaper than two."""
    if not layers or not _is_lstm(layers[0]):
        return False
    inner, gates = reprojection.out_features, 4 * layers[0].output_size
    return reprojection.in_features * gates <= inner * (reprojection.in_features + gates)


class _PlainLayer:
    """A layer that torch runs, with only its linear parts tuned."""

    def __init__(self, layer: Any, precision: str) -> None:
        self._layer = with_tuned_linears(layer, precision)
        self.widths = [layer.output_size]

    def __call__(self, blocks: list[np.ndarray], lengths: np.ndarray) -> list[np.ndarray]:
        return [self._layer(torch.from_numpy(np.hstack(blocks)), lengths).numpy()]
