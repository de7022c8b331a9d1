"""From embedders to states and scores: the runtime forms of encoders and document embeddings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackner.data.batch import Batch
from stackner.runtime.embeddings import Embedder, affine, form_of, in_torch, lstm, stacked
from stackner.runtime.lstm import TunedLayer
from stackner.runtime.products import TunedLinear
from stackner.runtime.threads import calling_torch, map_in_threads
from stackner.storage.description import Part

Blocks = list[np.ndarray]  # [tokens, width] each, side by side
REDUCTIONS = {"mean": np.add, "max": np.maximum, "min": np.minimum}


@dataclass(frozen=True)
class EncoderShape:
    """An optional linear layer, then `depth` layers of `cell`. Training and prediction share it."""

    reprojection: bool | int = False  # True keeps the width, and a number sets it
    cell: str = "LSTM"
    hidden_size: int = 0
    depth: int = 0
    bidirectional: bool = False
    dropouts: tuple[float, float, float] = (0, 0, 0)  # of values, of words, and locked
    heads: int = 4
    feed_forward_size: int = 0

    def reprojected(self, width: int) -> int:
        return width if isinstance(self.reprojection, bool) else self.reprojection

    @classmethod
    def of_document(cls, settings: dict[str, Any]) -> EncoderShape:
        """From the arguments of `DocumentPoolEmbeddings` or `DocumentRNNEmbeddings`."""
        if "fine_tune_mode" in settings:
            return cls(settings["fine_tune_mode"] == "linear")
        return cls(
            bool(settings["reproject_words"]) and (settings["reproject_words_dimension"] or True),
            *(settings[name] for name in ("rnn_type", "hidden_size", "rnn_layers")),
            bidirectional=settings["bidirectional"],  # type: ignore[misc]
            dropouts=(settings["dropout"], settings["word_dropout"], settings["locked_dropout"]),
        )


class TunedEncoder:
    """From a batch to blocks of columns, `[tokens, width]` for each of `widths`."""

    def __init__(
        self, part: Part, embedders: list[Embedder], shape: EncoderShape, precision: str
    ) -> None:
        self._embedders = embedders
        self._is_side_by_side = sum(each.is_heavy for each in embedders) > 1
        self._layers: list[Callable[[Blocks, np.ndarray], Blocks]] = []
        self.reads_context = any(each.reads_context for each in embedders)
        self.widths = [each.width for each in embedders]
        width, folded = sum(self.widths), None
        units, sides = shape.hidden_size, range(1 + shape.bidirectional)
        if shape.reprojection:
            folded = affine(part, "reprojection", width, inner := shape.reprojected(width))
            gates = 4 * units * len(sides) if shape.depth and shape.cell == "LSTM" else 0
            # Is one product with the first LSTM's input weights dearer than two?
            if not gates or width * gates > inner * (width + gates):
                linear = TunedLinear(*folded, self.widths, precision)
                self._layers.append(lambda blocks, _: [linear(blocks)])
                self.widths, folded = [inner], None
            width = inner
        if shape.depth and shape.cell != "LSTM":
            self._add_torch_layers(in_torch(part, f"{shape.cell} encoder"), precision)
            return
        for index in range(shape.depth):
            names = [f"encoder.{index}.directions.{side}" for side in sides]
            directions = [lstm(part, name, width, units) for name in names]
            self._layers.append(layer := TunedLayer(directions, self.widths, precision, folded))
            self.widths, width, folded = layer.widths, sum(layer.widths), None

    def _add_torch_layers(self, module: Any, precision: str) -> None:
        layers = module.tuned_layers(precision)

        def run(blocks: Blocks, lengths: np.ndarray) -> Blocks:
            with calling_torch():
                return [layers(np.hstack(blocks), lengths)]

        self._layers.append(run)
        self.widths = [module.encoder[-1].output_size]

    def __call__(self, batch: Batch) -> Blocks:
        blocks = map_in_threads(
            lambda each: each.embed(batch), self._embedders, self._is_side_by_side
        )
        for layer in self._layers:
            blocks = layer(blocks, batch.lengths)
        return blocks


def scorer(part: Part, encode: TunedEncoder, outputs: int) -> Callable[[Batch], np.ndarray]:
    """With the output layer, which is small, and whose rounding nothing would average out."""
    weights = affine(part, "output", sum(encode.widths), outputs)
    output = TunedLinear(*weights, encode.widths, "float32")
    return lambda batch: output(encode(batch))


@form_of("DocumentPoolEmbeddings", "DocumentRNNEmbeddings")
def _document(part: Part, precision: str) -> Embedder:
    shape, pooling = EncoderShape.of_document(part.settings), part.settings["pooling"]
    encode = TunedEncoder(part, stacked(part, "embeddings.stack", precision), shape, precision)
    reduction = None if pooling == "last" else REDUCTIONS[pooling]
    has_both_ends = reduction is None and shape.bidirectional

    def embed(batch: Batch) -> np.ndarray:
        blocks, stops = encode(batch), batch.lengths.cumsum()
        starts = stops - batch.lengths
        if reduction is None:
            ends = [starts, stops - 1] if has_both_ends else [stops - 1]
            return np.hstack([block[rows] for rows in ends for block in blocks])
        # `reduceat` is twice as slow.
        ranges = list(map(slice, starts.tolist(), stops.tolist(), strict=True))
        pooled = np.hstack([[reduction.reduce(block[rows]) for rows in ranges] for block in blocks])
        return pooled / batch.lengths[:, None].astype(np.float32) if pooling == "mean" else pooled

    return Embedder(sum(encode.widths) * (1 + has_both_ends), embed, encode.reads_context)
