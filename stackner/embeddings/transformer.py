"""Embeddings from BERT, RoBERTa and other pretrained Transformers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stackner.data.batch import Batch
from stackner.embeddings.base import DocumentEmbeddings, Embeddings, TokenEmbeddings
from stackner.files import PathLike
from stackner.flair_gaps import NotInStacknerError, accept_options
from stackner.nn.hub_encoder import HubEncoder, read_pretrained
from stackner.nn.leaves import with_tuned_linears
from stackner.text.normalize import normalize

_POOLINGS = ("first", "last", "first_last", "mean")

# Flair's options, at the values that ask for what happens here anyway.
_ALREADY_SO = {
    "allow_long_sentences": True,
    "cls_pooling": "cls",
    "context_dropout": 0.0,
    "respect_document_boundaries": True,
    "use_context_separator": False,
}


def _accept(flair_options: dict[str, Any]) -> None:
    for name, value in _ALREADY_SO.items():
        if flair_options.pop(name, value) != value:
            raise NotInStacknerError(
                f"stackner always works as with {name}={value!r}. Leave it out."
            )
    accept_options(
        flair_options,
        "force_device force_max_length is_document_embedding is_token_embedding name",
        model_max_length="Text of any length is read in overlapping windows; leave it out",
        peft_config="Fine-tune all the weights, or freeze them with fine_tune=False",
    )


class _Pretrained(Embeddings):
    """What the word and document forms share."""

    learning_rate = 3e-5

    def _adopt(self, model: PathLike | HubEncoder, fine_tune: bool) -> None:
        if not isinstance(model, HubEncoder):
            model = HubEncoder.of(*read_pretrained(model))
        self.encoder = model.requires_grad_(fine_tune)
        self.train()

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"model": self.encoder, "fine_tune": not self.is_frozen}

    def forward(self, batch: Batch) -> Tensor:
        return self._embed(batch, self.encoder.network)

    def tuned(self, precision: str) -> Callable[[Batch], Tensor]:
        network = with_tuned_linears(self.encoder.network, precision)
        return functools.partial(self._embed, network=network)

    def _embed(self, batch: Batch, network: Callable[..., Any]) -> Tensor:
        raise NotImplementedError


class TransformerWordEmbeddings(_Pretrained, TokenEmbeddings):
    """A word is the state of its pieces in `layers` (such as `"-1,-2"` or `"all"`), averaged.

    With `use_context`, a sentence is read within its document. Text longer than the model's
    window is read in overlapping windows, and each piece takes its state from the one in which
    it is furthest from an edge.
    """

    def __init__(
        self,
        model: PathLike | HubEncoder = "google-bert/bert-base-uncased",
        layers: str = "-1",
        subtoken_pooling: str = "first",
        fine_tune: bool = True,
        use_context: bool = False,
        layer_mean: bool = True,
        **flair_options: Any,
    ) -> None:
        super().__init__()
        _accept(flair_options)
        if subtoken_pooling not in _POOLINGS:
            raise ValueError(f"subtoken_pooling is one of {', '.join(_POOLINGS)}.")
        self._adopt(model, fine_tune)
        depth = self.encoder.network.config.num_hidden_layers + 1
        self.layers = list(range(depth) if layers == "all" else map(int, str(layers).split(",")))
        if not all(-depth <= layer < depth for layer in self.layers):
            raise ValueError(f"The model has layers 0 to {depth - 1}, unlike {layers!r}.")
        self.subtoken_pooling = subtoken_pooling
        self.layer_mean = layer_mean
        self.reads_context = bool(use_context)
        joined = (1 if layer_mean else len(self.layers)) * (1 + (subtoken_pooling == "first_last"))
        self.embedding_length = self.encoder.width * joined

    def _embed(self, batch: Batch, network: Callable[..., Any]) -> Tensor:
        windows: list[np.ndarray] = []
        places = []  # for each piece that is needed: its window, its place there, and its row
        attached_rows = _attached_words(batch)
        for passage, word_indices, rows in batch.passages(self.reads_context):
            words = [word for sentence_words in passage for word in sentence_words]
            # The spacing of a sentence's neighbours is not known, so in context it counts for none.
            is_attached = np.zeros(len(words), bool) if self.reads_context else attached_rows[rows]
            pieces, firsts, stops = self.encoder.pieces_of_words(words, is_attached)
            needed, owners = self._needed_pieces(firsts[word_indices], stops[word_indices])
            starts = _window_starts(needed, len(pieces), self.encoder.window)
            distinct, window_of = np.unique(starts, return_inverse=True)
            places.append(np.stack([window_of + len(windows), needed - starts, rows[owners]]))
            windows += [pieces[start : start + self.encoder.window] for start in distinct]
        window_of, offsets, rows = np.concatenate(places, 1)
        found, states = [], []
        for group, output in self.encoder.read(windows, network, self.layers != [-1]):
            slots = np.full(len(windows), -1)
            slots[group] = np.arange(len(group))
            found.append(np.flatnonzero(slots[window_of] >= 0))
            at = slots[window_of[found[-1]]], offsets[found[-1]] + self.encoder.first_piece
            last = "logits" if self.encoder.has_token_head else "last_hidden_state"
            layers = output.hidden_states or [output[last]]
            chosen = [layers[layer][at].float() for layer in self.layers]
            states.append(torch.stack(chosen).mean(0) if self.layer_mean else torch.cat(chosen, 1))
        order = np.concatenate(found)
        by_row = torch.cat(states)[np.lexsort((order, rows[order]))]
        if self.subtoken_pooling == "mean":
            counts = torch.from_numpy(np.bincount(rows)).to(by_row.device)
            return torch.segment_reduce(by_row, "mean", lengths=counts)
        return by_row.view(-1, self.embedding_length)

    def _needed_pieces(self, firsts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, ...]:
        """The pieces that make up the words' vectors, and which word each is for."""
        words = np.arange(len(firsts))
        if self.subtoken_pooling == "mean":
            owners = np.repeat(words, stops - firsts)
            return np.arange(len(owners)) + (stops - (stops - firsts).cumsum())[owners], owners
        ends = {"first": firsts, "last": stops - 1}
        names = self.subtoken_pooling.split("_")
        return np.concatenate([ends[name] for name in names]), np.tile(words, len(names))


def _attached_words(batch: Batch) -> np.ndarray:
    """`[tokens]`: whether each follows the one before it with no space."""
    starts = np.concatenate([sentence.starts for sentence in batch.sentences])
    ends = starts + [len(word) for sentence in batch.sentences for word in sentence.words]
    return starts == np.roll(ends, 1)


def _window_starts(pieces: np.ndarray, total: int, window: int) -> np.ndarray:
    """Where the window that answers for each piece begins. Neighbours share a quarter or more."""
    if total <= window:
        return np.zeros_like(pieces)
    hops = -(-(total - window) // (window * 3 // 4))
    stride = (total - window) / hops
    return (np.rint((pieces - window / 2) / stride).clip(0, hops) * stride).round().astype(np.int64)


class TransformerDocumentEmbeddings(_Pretrained, DocumentEmbeddings):
    """A text is the state of the model's opening token, averaged over windows if it is long."""

    def __init__(
        self,
        model: PathLike | HubEncoder = "google-bert/bert-base-uncased",
        fine_tune: bool = True,
        layers: str = "-1",
        layer_mean: bool = False,
        **flair_options: Any,
    ) -> None:
        super().__init__()
        _accept(flair_options)
        if str(layers) != "-1":  # with one layer, `layer_mean` changes nothing
            raise ValueError(
                "A text's vector comes from the last layer. For other layers, use "
                "DocumentPoolEmbeddings([TransformerWordEmbeddings(model, layers)])."
            )
        self._adopt(model, fine_tune)
        self.embedding_length = self.encoder.width

    def _embed(self, batch: Batch, network: Callable[..., Any]) -> Tensor:
        texts = [self.encoder.pieces_of_text(normalize(each.text)) for each in batch.sentences]
        counts = [-(-len(pieces) // self.encoder.window) for pieces in texts]
        windows = [
            window for parts in map(np.array_split, texts, counts, strict=True) for window in parts
        ]
        order, states = [], []
        for group, output in self.encoder.read(windows, network):
            order += group
            if self.encoder.pools:
                states.append(output.logits)
            else:  # a model that reads left to right has no opening token, but ends knowing all
                places = [0 if self.encoder.first_piece else len(windows[i]) - 1 for i in group]
                states.append(output.last_hidden_state[range(len(group)), places])
        ordered = torch.cat(states).float()[np.argsort(order)]
        lengths = torch.tensor(counts, device=ordered.device)
        return torch.segment_reduce(ordered, "mean", lengths=lengths)
