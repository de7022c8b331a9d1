"""A model's precision, and the predictor that is derived from the model as it is now."""

import copy
from typing import Any, NamedTuple

import numpy as np

from stackner.data.batch import Batch
from stackner.errors import ModelError
from stackner.files import PathLike
from stackner.models.lazy_network import LazyNetwork, torch_side
from stackner.runtime.embeddings import NeedsTorch
from stackner.runtime.prediction import Decoder, Network
from stackner.runtime.predictor import Predictor
from stackner.runtime.products import has_int8
from stackner.runtime.threads import calling_torch
from stackner.storage.description import MISFIT, Part
from stackner.storage.saveable import Saveable
from stackner.storage.store import naming

PRECISIONS = ("auto", "float32", "bfloat16", "int8")


class _Prepared(NamedTuple):
    """A predictor, and all that it was made from."""

    predictor: Predictor
    choices: tuple[Any, ...]
    network: Any
    watch: Any


class TunedModel(LazyNetwork):
    splits_sentences: bool  # whether `tag` cuts a text into sentences, and a row is a token's
    _requested_precision = "auto"
    _prepared: _Prepared | None = None

    def get_ready(self, path: PathLike, device: Any = None, precision: str = "auto") -> None:
        """Check the arrays against the description, and prepare what forked workers will share."""
        if str(device) not in ("None", "cpu"):
            self.to(torch_side(f"The device {str(device)!r}").checked_device(device))
        self.to(device).precision = precision
        if self._stored is not None:
            with naming(path):
                self._predictor()
                if (stored := self._stored) and stored.arrays.keys() - stored.names_read:
                    raise ModelError(MISFIT)

    @property
    def precision(self) -> str:
        """The arithmetic that prediction uses. Set it to any value that `load` takes."""
        if (requested := self._requested_precision) != "auto":
            return requested
        check = self.facts.int8_check
        return "int8" if check and check.is_passed and self._can_use_int8() else "float32"

    @precision.setter
    def precision(self, precision: str) -> None:
        if precision not in PRECISIONS:
            raise ValueError(f"Unknown precision {precision!r}. Use {', '.join(PRECISIONS)}.")
        if precision == "int8" and not self._can_use_int8():
            raise ValueError(
                'int8 needs a CPU with AVX2 or Arm\'s dot products. Use precision="auto".'
            )
        self._requested_precision = precision

    def _can_use_int8(self) -> bool:
        return self._is_on_cpu and has_int8()

    def _predictor(self, precision: str | None = None) -> Predictor:
        """For the model as it is now. The last one serves until anything it rests on changes."""
        precision, last = precision or self.precision, self._prepared
        if (
            last is not None
            and last.choices == (precision, *self._decoding_choices())
            and last.network is self._network
            and (last.watch is None or last.watch.is_unchanged())
        ):
            return last.predictor
        model = copy.copy(self)  # other threads may change the original meanwhile
        if not model._is_on_cpu or type(self).forward is not LazyNetwork.forward:
            return model._plain_predictor(precision)
        network = None if model._stored else model._network
        watch = None if network is None else torch_side().Watch(network)
        part = Saveable.as_part(model)
        part.live, part.names_read = network, (model._stored or part).names_read
        try:
            with calling_torch():
                score, reads_context = model._tuned_network(part, precision)
        except NeedsTorch as needs:
            torch_side(f"This model's {needs}")
            self.network  # noqa: B018
            return self._predictor(precision)
        predictor = Predictor(score, model.decoder(), self.splits_sentences, reads_context, True)
        choices = (precision, *model._decoding_choices())
        self._prepared = _Prepared(predictor, choices, network, watch)
        return predictor

    def _plain_predictor(self, precision: str) -> Predictor:
        """Through `forward`, for a GPU or a subclass that has its own. It changes this copy."""
        self._network = network = self.network.without_dropout()  # type: ignore[operator]

        def score(batch: Batch) -> np.ndarray:
            with network.predicting(precision):
                return self(batch).float().numpy(force=True)

        reads_context = self.embeddings.reads_context
        return Predictor(score, self.decoder(), self.splits_sentences, reads_context, False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}

    # What a kind of model defines.

    def decoder(self) -> Decoder:
        """A function from scores and the sentences' lengths to predictions, for these weights."""
        raise NotImplementedError

    def _decoding_choices(self) -> tuple[Any, ...]:
        """The attributes that `decoder` reads."""
        raise NotImplementedError

    def _tuned_network(self, part: Part, precision: str) -> tuple[Network, bool]:
        """And whether it reads beyond a sentence."""
        raise NotImplementedError
