"""The trainable networks of taggers and text classifiers."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.data.batch import Batch
from stackner.embeddings.base import DocumentEmbeddings, Embeddings, TokenEmbeddings
from stackner.nn.component import Builder, Component, arrays_of
from stackner.nn.encoding import Encoding
from stackner.nn.heads import CRFHead, SoftmaxHead
from stackner.nn.model import checked_device, without_dropout
from stackner.runtime.network import EncoderShape
from stackner.runtime.threads import calling_torch
from stackner.storage.store import as_array

# The one module through which `models` reaches torch.
__all__ = ["Builder", "ClassifierNetwork", "TaggerNetwork", "Watch", "checked_device"]

_UNLIKELY = -8.0  # added to the score of a label that has not been trained yet
_SAMPLES = 256
_COMPARED_WHOLE = 32_768  # values, as in an output layer or a CRF, which people do edit by hand


class Network(nn.Module):
    embeddings: Embeddings
    output: nn.Linear

    named_arrays = arrays_of
    without_dropout = without_dropout

    @contextmanager
    def predicting(self, precision: str) -> Iterator[None]:
        """In that precision, whatever mode the caller has put torch in."""
        kind, is_lowered = self.output.weight.device.type, precision == "bfloat16"
        with calling_torch(), torch.autocast(kind, torch.bfloat16, enabled=is_lowered):
            yield

    @torch.no_grad()
    def choose_outputs(self, sources: list[int | None]) -> None:
        """Output `i` becomes the old output `sources[i]` or, if None, an unlikely first one."""
        old, rows = self.output, [source or 0 for source in sources]
        self.output = nn.Linear(old.in_features, len(rows), device=old.weight.device)
        self.output.weight[:], self.output.bias[:] = old.weight[rows], old.bias[rows]
        self.output.bias[[source is None for source in sources]] += _UNLIKELY
        self.train(self.training)


class TaggerNetwork(Network, Encoding):
    def __init__(
        self, embeddings: TokenEmbeddings, shape: EncoderShape, allowed: np.ndarray, use_crf: bool
    ) -> None:
        super().__init__()
        if not isinstance(embeddings, TokenEmbeddings):
            raise TypeError(
                f"embeddings must be TokenEmbeddings, not {type(embeddings).__name__}. Join "
                "several with StackedEmbeddings([...])."
            )
        self.embeddings = embeddings
        self.start_outputs(self.add_encoder(embeddings.embedding_length, shape), allowed, use_crf)

    def start_outputs(self, width: int, allowed: np.ndarray, use_crf: bool) -> None:
        self.output = nn.Linear(width, len(allowed) - 1)
        self.head = (CRFHead if use_crf else SoftmaxHead)(allowed)

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Tensor:
        """`[tokens, tags]` scores, from the batch's `[tokens, width]` vectors if already known."""
        rows = self.embeddings(batch) if vectors is None else vectors
        return self.output(self.encode(rows, batch.lengths))

    @torch.no_grad()
    def choose_tags(self, sources: list[int | None], allowed: np.ndarray) -> None:
        """As `choose_outputs`, for the transitions too."""
        old = self.head
        self.head = type(old)(allowed).to(self.output.weight.device)
        if isinstance(self.head, CRFHead) and isinstance(old, CRFHead):
            rows = [*(source or 0 for source in sources), -1]
            self.head.transitions[:] = old.transitions[rows][:, rows]
        self.choose_outputs(sources)


class ClassifierNetwork(Network):
    def __init__(self, embeddings: DocumentEmbeddings, labels: int) -> None:
        super().__init__()
        if not isinstance(embeddings, DocumentEmbeddings):
            raise TypeError(
                f"embeddings must be DocumentEmbeddings, not {type(embeddings).__name__}. Wrap "
                "token embeddings in DocumentRNNEmbeddings([...]) or DocumentPoolEmbeddings([...])."
            )
        self.embeddings = embeddings
        self.output = nn.Linear(embeddings.embedding_length, labels)

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Tensor:
        """`[sentences, labels]` scores."""
        if vectors is None:
            return self.output(self.embeddings(batch))
        return self.output(self.embeddings.combine(vectors, batch))

    def class_loss(self, emissions: Tensor, targets: np.ndarray, multi_label: bool) -> Tensor:
        losses = nn.functional
        loss = losses.binary_cross_entropy_with_logits if multi_label else losses.cross_entropy
        wanted = torch.from_numpy(targets).to(emissions.device)
        return loss(emissions.float(), wanted, reduction="sum")


class Watch:
    """Tells whether a network on a CPU is as it was: its modules, settings and weights.

    torch counts writes to a tensor, but not those of fused optimizers or through `.data`, so
    values are compared too: all those of a small tensor, and a sample of a large one.
    """

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        flat = [as_array(tensor).reshape(-1) for tensor in network.state_dict().values()]
        self._samples = [
            values if len(values) <= _COMPARED_WHOLE else values[:: len(values) // _SAMPLES | 1]
            for values in flat
        ]
        self._state = self._read()

    def is_unchanged(self) -> bool:
        return self._read() == self._state

    def _read(self) -> list[Any]:
        state: list[Any] = [values.tobytes() for values in self._samples]
        for module in (modules := [self._network]):
            modules += [child for child in module._modules.values() if child is not None]
            if isinstance(module, Component):
                state += [v for v in vars(module).values() if isinstance(v, int | float | str)]
            for tensor in chain(module._parameters.values(), module._buffers.values()):
                if tensor is not None:
                    state += (tensor.data_ptr(), tensor.is_inference() or tensor._version)
        return state + modules
