"""A pretrained Transformer from the transformers library, with its tokenizer."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stackner.errors import ModelError, NotFoundError
from stackner.extras import import_extra
from stackner.files import PathLike
from stackner.nn.component import Component
from stackner.nn.dropout import Dropout
from stackner.storage.downloads import hub_folder

_LONGEST_WINDOW = 512
_PIECES_AT_ONCE = 4096
# Windows are padded together only while the longest is within this factor of the shortest.
_LENGTH_SPREAD = 1.25
# What a new model is tried on. It is short enough for the smallest window.
PROBE = "Mira left Oslo."
# Settings through which a configuration could name code to fetch, or a path on its author's disk.
_UNSAFE_SETTINGS = ("auto_map", "implementation", "quantization", "_name_or_path", "dtype")
# Dropout inside attention rules out the fused kernel, which doubles a CPU's training time.
_ATTENTION_DROPOUTS = ("attention_probs_dropout_prob", "attention_dropout", "attn_pdrop")


def _transformers() -> Any:
    return import_extra("transformers", "transformers", "A Transformer model")


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the reports of unused weights, which leaving out a head always brings."""
    logging = _transformers().utils.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def read_pretrained(source: PathLike, auto_class: str = "AutoModel") -> tuple[Any, Any]:
    """The model of a hub id or folder and its tokenizer, as `pipeline` would load them."""
    transformers = _transformers()
    folder = hub_folder(source)
    if not (folder / "config.json").is_file():
        raise NotFoundError(f"{source} has no config.json. Name a transformers model or folder.")
    tokenizer = read_tokenizer(folder)
    try:
        with _quiet(), torch.random.fork_rng(devices=[]):
            settings = json.loads((folder / "config.json").read_text(encoding="utf-8"))
            model, report = getattr(transformers, auto_class).from_pretrained(
                folder,
                config=_configuration(settings),
                trust_remote_code=False,
                output_loading_info=True,
            )
    except Exception as error:  # its loaders raise whatever their parsers do
        raise ModelError(f"{source} is not a usable transformers model: {_gist(error)}") from error
    # Only a classifier uses the pooler. Any other weight that is missing was made up at random.
    is_bare = auto_class == "AutoModel"
    if missing := sorted(k for k in report["missing_keys"] if not (is_bare and "pooler" in k)):
        raise ModelError(f"{source} lacks weights, such as {missing[0]}. Use a trained model.")
    return model.float(), tokenizer


def read_tokenizer(folder: Path) -> Any:
    """One that the tokenizers library runs, since only such a one can be saved in our models."""
    transformers = _transformers()
    remedy = "Use a model that has a tokenizer.json."
    if any(folder.glob("*.model")) and not (folder / "tokenizer.json").is_file():
        remedy = "Reading its SentencePiece file needs: pip install sentencepiece protobuf"
    try:
        with _quiet():
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise ModelError(f"{folder} has no usable tokenizer ({_gist(error)}). {remedy}") from error
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ModelError(
            f"{folder} has only a slow tokenizer ({type(tokenizer).__name__}), which gives no "
            "offsets. Use a model that has a tokenizer.json."
        )
    # Where it finds no vocabulary, transformers makes up a blank one and says nothing.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise ModelError(f"{folder} has no vocabulary for its tokenizer. {remedy}")
    return tokenizer


def _gist(error: Exception) -> str:
    return str(error).strip().split("\n")[0]


def _without_unsafe(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _without_unsafe(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if not any(word in name for word in _UNSAFE_SETTINGS)
    }


def _configuration(settings: dict[str, Any]) -> Any:
    calm = {name: 0.0 for name in _ATTENTION_DROPOUTS if name in settings}
    return _transformers().AutoConfig.for_model(**_without_unsafe(settings) | calm)


def last_linear(network: Any) -> tuple[str, nn.Linear]:
    """The layer that scores a classifier's labels, and its name."""
    body = set(network.base_model.modules())  # some families list it after the head
    head = [(name, module) for name, module in network.named_modules() if module not in body]
    return [(name, module) for name, module in head if isinstance(module, nn.Linear)][-1]


class HubEncoder(Component):
    """A network and its tokenizer.

    With `pools` it is a sequence classifier, and with `has_token_head` a token classifier, less
    the last layer. `spacing` is how words reach the tokenizer: `"single"` spaces apart,
    `"original"`, which puts none where the text has none, or `"split"`, one word at a time.
    Without `pads`, padding would change the output, so each window is run alone.
    """

    def __init__(
        self,
        config: dict[str, Any],
        tokenizer: str,
        pools: bool = False,
        network: Any = None,
        has_token_head: bool = False,
        spacing: str = "split",
        pads: bool = True,
        takes_type_ids: bool = False,
    ) -> None:
        super().__init__()
        del self._arguments["network"]  # its weights are saved, and `config` rebuilds it
        transformers = _transformers()
        if network is None:
            task = "ForSequenceClassification" * pools + "ForTokenClassification" * has_token_head
            network = getattr(transformers, f"AutoModel{task}").from_config(
                _configuration(config), trust_remote_code=False
            )
        self.pools = pools
        self.has_token_head = has_token_head
        self.spacing = spacing
        self.pads = pads
        self.takes_type_ids = takes_type_ids
        self.width = network.config.hidden_size
        if pools or has_token_head:
            name, scorer = last_linear(network)
            parent, _, child = name.rpartition(".")
            setattr(network.get_submodule(parent), child, nn.Identity())
            self.width = scorer.in_features
        elif getattr(network, "pooler", None) is not None:
            network.pooler = None
        for module in list(network.modules()):
            for name, child in module.named_children():
                if type(child) is nn.Dropout:
                    setattr(module, name, Dropout(child.p))
        self.network = network
        self._tokenizer = import_extra("tokenizers", "transformers", "").Tokenizer.from_str(
            tokenizer
        )
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        framed = self._tokenizer.encode("a")
        first = framed.special_tokens_mask.index(0)
        stop = first + framed.special_tokens_mask.count(0)
        self._opening, self._closing = framed.ids[:first], framed.ids[stop:]
        self._frame_types = framed.type_ids[:first], framed.type_ids[first], framed.type_ids[stop:]
        self._stand_in = self._tokenizer.encode("?", add_special_tokens=False).ids[0]
        positions = getattr(network.config, "max_position_embeddings", _LONGEST_WINDOW)
        positions = positions if positions > 0 else _LONGEST_WINDOW  # XLNet has no limit
        # RoBERTa and its kin count positions from after the padding index.
        padding = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", None)
        padding = -1 if padding is None else padding
        self.window = min(positions - padding - 1, _LONGEST_WINDOW) - len(framed.ids) + stop - first

    @classmethod
    def of(
        cls, network: Any, tokenizer: Any, pools: bool = False, has_token_head: bool = False
    ) -> HubEncoder:
        """From what `read_pretrained` gives."""
        config = _without_unsafe(json.loads(network.config.to_json_string(use_diff=False)))
        inputs = tokenizer(PROBE, return_tensors="pt")
        return cls(
            config,
            tokenizer.backend_tokenizer.to_str(),
            pools,
            network,
            has_token_head,
            # An imported tagger gets its library's input. A new one gets its corpus's.
            spacing="original" if has_token_head else "single",
            pads=_ignores_padding(network, inputs["input_ids"][0].tolist()),
            takes_type_ids="token_type_ids" in inputs and bool(inputs["token_type_ids"].any()),
        )

    def _encode(self, text: str | list[str]) -> Any:
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
        is_split = isinstance(text, list)
        return self._tokenizer.encode(text, is_pretokenized=is_split, add_special_tokens=False)

    def pieces_of_text(self, text: str) -> np.ndarray:
        return np.array(self._encode(text).ids or [self._stand_in])

    def pieces_of_words(
        self, words: list[str], is_attached: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`[pieces]` ids, and each word's first piece and the one after its last.

        `is_attached` is `[words]`: whether a word follows the one before it with no space. Every
        word has a piece, though it may share it with a neighbour.
        """
        if self.spacing == "split":
            encoding = self._encode(words)
            counts = np.bincount(np.array(encoding.word_ids, np.int64), minlength=len(words))
            empty = counts.cumsum()[counts == 0]
            pieces = np.insert(np.array(encoding.ids, np.int64), empty, self._stand_in)
            stops = np.maximum(counts, 1).cumsum()
            return pieces, stops - np.maximum(counts, 1), stops
        gaps = 1 - (is_attached & (self.spacing == "original"))
        gaps[0] = 0
        encoding = self._encode(
            "".join(map(str.__add__, [" " * gap for gap in gaps], words, strict=True))
        )
        pieces = np.array(encoding.ids or [self._stand_in])
        piece_starts, piece_ends = np.maximum.accumulate(encoding.offsets or [(0, 1)]).T
        ends = (gaps + np.fromiter(map(len, words), np.int64)).cumsum()
        # A piece that is only the space before a word counts as that word's first.
        firsts = np.searchsorted(piece_ends, [-1, *ends[:-1]], "right").clip(max=len(pieces) - 1)
        return pieces, firsts, np.maximum(np.searchsorted(piece_starts, ends), firsts + 1)

    def read(
        self, windows: Sequence[np.ndarray], network: Callable[..., Any], all_layers: bool = False
    ) -> Iterator[tuple[list[int], Any]]:
        """Frame and run windows of like length together. Yields their indices and the output."""
        device = next(self.network.parameters()).device
        framed = [[*self._opening, *window.tolist(), *self._closing] for window in windows]
        by_length = sorted(range(len(framed)), key=lambda index: -len(framed[index]))
        for _, alike in groupby(by_length, lambda i: int(math.log(len(framed[i]), _LENGTH_SPREAD))):
            indices = list(alike)
            count = max(1, _PIECES_AT_ONCE // len(framed[indices[0]])) if self.pads else 1
            for start in range(0, len(indices), count):
                group = indices[start : start + count]
                inputs = _inputs([framed[i] for i in group], self.network.config)
                if self.takes_type_ids:
                    opening, inside, closing = self._frame_types
                    types = [[*opening, *[inside] * len(windows[i]), *closing] for i in group]
                    inputs["token_type_ids"] = _padded(types, 0)
                on_device = {name: tensor.to(device) for name, tensor in inputs.items()}
                yield group, network(**on_device, output_hidden_states=all_layers, return_dict=True)

    @property
    def first_piece(self) -> int:
        """Where a window's own pieces begin in the network's output."""
        return len(self._opening)


def _ignores_padding(network: Any, ids: list[int]) -> bool:
    """XLNet's classifier, for one, reads the last position, and GPT-2's needs a pad token."""
    with torch.no_grad():
        try:
            alone = network(**_inputs([ids], network.config))[0][0]
        except Exception as error:  # such as a translator, which needs its output as well
            name = type(network).__name__
            raise ModelError(f"A {name} cannot encode a text alone ({_gist(error)}).") from error
        try:
            padded = network(**_inputs([[*ids, *ids[1:2] * 3], ids], network.config))[0][1]
        except ValueError:
            return False
    return torch.allclose(alone, padded[: len(alone)], rtol=1e-3, atol=1e-3)


def _inputs(rows: list[list[int]], config: Any) -> dict[str, Tensor]:
    return {
        "input_ids": _padded(rows, getattr(config, "pad_token_id", None) or 0),
        "attention_mask": _padded([[1] * len(row) for row in rows], 0),
    }


def _padded(rows: list[list[int]], value: int) -> Tensor:
    """The first row is the longest."""
    return torch.tensor([row + [value] * (len(rows[0]) - len(row)) for row in rows])
