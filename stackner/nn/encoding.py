"""From the vectors of tokens to their states, for taggers and document embeddings alike."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from stackner.nn.attention import TransformerEncoder
from stackner.nn.dropout import RowDropout
from stackner.nn.leaves import with_tuned_linears
from stackner.nn.recurrent import RecurrentLayer
from stackner.nn.training_products import linear
from stackner.runtime.network import EncoderShape


class Encoding(nn.Module):
    """A module with dropout, an optional linear layer, and then recurrent or attention layers."""

    def add_encoder(self, width: int, shape: EncoderShape) -> int:
        """For inputs of that width. Returns the width of the states."""
        self.dropout = RowDropout(*shape.dropouts)
        self.reprojection = None
        if shape.reprojection:
            self.reprojection = nn.Linear(width, shape.reprojected(width))
            width = self.reprojection.out_features
        self.encoder = nn.ModuleList()
        if shape.depth and shape.cell == "Transformer":
            sizes = (shape.hidden_size, shape.depth, shape.heads, shape.feed_forward_size)
            self.encoder.append(
                TransformerEncoder(width, *sizes, shape.dropouts[0], shape.bidirectional)
            )
            return shape.hidden_size
        for _ in range(shape.depth):
            layer = RecurrentLayer(shape.cell, width, shape.hidden_size, shape.bidirectional)
            self.encoder.append(layer)
            width = layer.output_size
        return width

    def encode(self, rows: Tensor, lengths: np.ndarray) -> Tensor:
        """`[tokens, width]` vectors to `[tokens, width of the states]`."""
        rows = self.dropout(rows, lengths)
        if self.reprojection is not None:
            rows = linear(rows, self.reprojection.weight, self.reprojection.bias)
        for layer in self.encoder:
            rows = self.dropout(layer(rows, lengths), lengths, whole_words=False)
        return rows

    def tuned_layers(self, precision: str) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The layers after the linear one, over arrays, for a kind that the runtime lacks."""
        layers = [with_tuned_linears(layer, precision) for layer in self.encoder]

        def run(vectors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            rows = torch.from_numpy(vectors)
            for layer in layers:
                rows = layer(rows, lengths)
            return rows.numpy()

        return run
