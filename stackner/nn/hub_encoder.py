"""A pretrained Transformer from the transformers library, with its tokenizer."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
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


def read_pretrained(source: PathLike, auto_class: str = "AutoModel") -> tuple[Any, str]:
    """The model of a hub id or folder, and its tokenizer as JSON."""
    transformers = _transformers()
    folder = hub_folder(source)
    if not (folder / "config.json").is_file():
        raise NotFoundError(f"{source} has no config.json. Name a transformers model or folder.")
    try:
        with _quiet(), torch.random.fork_rng(devices=[]):
            settings = json.loads((folder / "config.json").read_text(encoding="utf-8"))
            model = getattr(transformers, auto_class).from_pretrained(
                folder, config=_configuration(settings), trust_remote_code=False
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, add_prefix_space=True, trust_remote_code=False
            )
            return model.float(), tokenizer.backend_tokenizer.to_str()
    except Exception as error:  # its loaders raise whatever their parsers do
        reason = str(error).strip().split("\n")[0]
        raise ModelError(f"{source} is not a usable transformers model: {reason}") from error


def _without_unsafe(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _without_unsafe(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if not any(word in name for word in _UNSAFE_SETTINGS)
    }


def _configuration(settings: dict[str, Any]) -> Any:
    calm = {name: 0.0 for name in _ATTENTION_DROPOUTS if name in settings}
    return _transformers().AutoConfig.for_model(**_without_unsafe(settings) | calm)


def last_linear(network: nn.Module) -> tuple[str, nn.Linear]:
    """The layer that scores a classifier's labels, and its name."""
    named = network.named_modules()
    return [(name, module) for name, module in named if isinstance(module, nn.Linear)][-1]


class HubEncoder(Component):
    """With `pools`, the network is a sequence classifier less its last layer."""

    def __init__(
        self, config: dict[str, Any], tokenizer: str, pools: bool = False, network: Any = None
    ) -> None:
        super().__init__()
        del self.arguments["network"]
        transformers = _transformers()
        if network is None:
            auto_class = "AutoModelForSequenceClassification" if pools else "AutoModel"
            network = getattr(transformers, auto_class).from_config(
                _configuration(config), trust_remote_code=False
            )
        self.pools = pools
        self.width = network.config.hidden_size
        if pools:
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
        self._stand_in = self._tokenizer.encode("?", add_special_tokens=False).ids[0]
        positions = getattr(network.config, "max_position_embeddings", _LONGEST_WINDOW)
        # RoBERTa and its kin count positions from after the padding index.
        padding = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", -1)
        self.window = min(positions - padding - 1, _LONGEST_WINDOW) - len(framed.ids) + stop - first

    @classmethod
    def of(cls, network: Any, tokenizer: str, pools: bool = False) -> "HubEncoder":
        config = _without_unsafe(json.loads(network.config.to_json_string(use_diff=False)))
        return cls(config, tokenizer, pools, network)

    def _encode(self, text: str | list[str]) -> Any:
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text
        is_split = isinstance(text, list)
        return self._tokenizer.encode(text, is_pretokenized=is_split, add_special_tokens=False)

    def pieces_of_text(self, text: str) -> np.ndarray:
        return np.array(self._encode(text).ids or [self._stand_in])

    def pieces_of_words(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """`[pieces]` ids, and `[words + 1]` edges: each word has at least one piece."""
        encoding = self._encode(words)
        counts = np.bincount(np.array(encoding.word_ids, np.int64), minlength=len(words))
        gaps = counts.cumsum()[counts == 0]
        pieces = np.insert(np.array(encoding.ids, np.int64), gaps, self._stand_in)
        return pieces, np.concatenate([[0], np.maximum(counts, 1).cumsum()])

    def read(
        self, windows: Sequence[np.ndarray], network: Callable[..., Any], all_layers: bool = False
    ) -> Iterator[tuple[list[int], Any]]:
        """Frame and run windows of like length together. Yields their indices and the output."""
        device = next(self.network.parameters()).device
        framed = [[*self._opening, *window.tolist(), *self._closing] for window in windows]
        by_length = sorted(range(len(framed)), key=lambda index: -len(framed[index]))
        for _, alike in groupby(by_length, lambda i: int(math.log(len(framed[i]), _LENGTH_SPREAD))):
            indices = list(alike)
            count = max(1, _PIECES_AT_ONCE // len(framed[indices[0]]))
            for start in range(0, len(indices), count):
                group = indices[start : start + count]
                ids = _padded([framed[i] for i in group], self.network.config.pad_token_id or 0)
                mask = _padded([[1] * len(framed[i]) for i in group], 0)
                yield (
                    group,
                    network(
                        input_ids=ids.to(device),
                        attention_mask=mask.to(device),
                        output_hidden_states=all_layers,
                        return_dict=True,
                    ),
                )

    @property
    def first_piece(self) -> int:
        """Where a window's own pieces begin in the network's output."""
        return len(self._opening)


def _padded(rows: list[list[int]], value: int) -> Tensor:
    """The first row is the longest."""
    return torch.tensor([row + [value] * (len(rows[0]) - len(row)) for row in rows])
