"""A model that is a description and arrays until something asks for its torch network."""

import copy
import sys
from typing import TYPE_CHECKING, Any, Self

from stackner.extras import cpu_device, require_torch
from stackner.storage.description import Arrays, Part, parts_in
from stackner.storage.model import Model
from stackner.storage.saveable import construct, is_ours

if TYPE_CHECKING:
    import torch


# What Flair's programs expect of a model that is a torch module, and so builds the network.
_OF_THE_NETWORK = frozenset(
    "embeddings dropout reprojection encoder output head parameters named_parameters buffers "
    "named_buffers modules named_modules children named_children get_submodule get_parameter "
    "state_dict load_state_dict zero_grad requires_grad_ apply cuda share_memory float double "
    "half bfloat16 add_module register_buffer register_parameter".split()
)


def torch_side(purpose: str = "A model's trainable network") -> Any:
    """The one way from here to torch."""
    require_torch(purpose)
    from stackner.embeddings import networks

    return networks


def default_device() -> Any:
    """What the program has assigned to `stackner.device`, if anything."""
    return vars(sys.modules["stackner"]).get("device")


class LazyNetwork(Model):
    """Its weights are in `_stored` or, from the moment that it is built, in `_network` alone."""

    _stored: Part | None = None
    _network: Any = None

    def _hold(self, embeddings: Any) -> None:
        """The last step of a constructor."""
        if isinstance(embeddings, Part):
            self._stored = Part(type(self).__name__, {"embeddings": embeddings}, prefix="")
        else:
            self._network = self._new_network(embeddings)
            self.to(default_device())

    def _new_network(self, embeddings: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def from_part(cls, part: Part) -> Any:
        if not is_ours(cls):  # its constructor may do anything with the network
            side = torch_side(f"A {cls.__name__}")
            return side.Builder(part).filled(lambda builder: builder.build(part))
        embeddings = part.settings["embeddings"]
        if not isinstance(embeddings, Part):
            raise TypeError("its embeddings are not in the file")
        model = construct(cls, part.settings)
        model._stored.arrays = part.arrays
        return model

    @property
    def network(self) -> "torch.nn.Module":
        """The torch module that training changes. A loaded model builds it on first use."""
        if (stored := self._stored) is not None:

            def make(builder: Any) -> Any:
                embeddings = builder.build(stored.settings["embeddings"])
                with builder.budget:
                    return self._new_network(embeddings)

            builder = torch_side().Builder(stored)
            vars(self).setdefault("_network", builder.filled(make))  # the first thread's stands
            self._stored = None
            self._arguments["embeddings"] = self._network.embeddings
        return self._network

    def settings(self) -> dict[str, Any]:
        return self._own_settings() | {"embeddings": self.embeddings}

    def _own_settings(self) -> dict[str, Any]:
        return dict(self._arguments)

    def _described_settings(self) -> dict[str, Any]:
        stored = self._stored
        return self.settings() if stored is None else self._own_settings() | stored.settings

    def named_arrays(self) -> Arrays:
        stored = self._stored
        return self._network.named_arrays() if stored is None else stored.arrays

    def as_part(self, seen: dict[int, Part] | None = None) -> Part:
        # A bundled part's arrays join the others when the runtime or the network is built.
        if any(each.prefix is None for each in parts_in(self._stored) if each.bundled_arrays):
            self.network  # noqa: B018
        return Model.as_part(copy.copy(self), seen)

    def forward(self, batch: Any, vectors: "torch.Tensor | None" = None) -> "torch.Tensor":
        """`[rows, outputs]` scores, from the rows of the embeddings' parts if already known."""
        return self.network(batch, vectors)

    def __call__(self, *args: Any, **kwargs: Any) -> "torch.Tensor":
        return self.forward(*args, **kwargs)

    @property
    def _is_on_cpu(self) -> bool:
        return self._network is None or self._network.output.weight.is_cpu

    @property
    def device(self) -> "torch.device":
        return cpu_device() if self._network is None else self._network.output.weight.device

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """As a torch module's. Staying on the CPU needs no torch."""
        if self._network is not None or {*map(str, (*args, *kwargs.values()))} - {"cpu", "None"}:
            self.network.to(*args, **kwargs)
        return self

    def cpu(self) -> Self:
        return self.to("cpu")

    @property
    def training(self) -> bool:
        return self._network is not None and self._network.training

    def train(self, mode: bool = True) -> Self:
        if mode or self._network is not None:
            self.network.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_THE_NETWORK and (name[0] == "_" or not hasattr(self._network, name)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        found = getattr(self.network, name)
        if getattr(found, "__self__", None) is not self._network:
            return found

        def call(*args: Any, **kwargs: Any) -> Any:
            result = found(*args, **kwargs)
            return self if result is self._network else result  # so that calls can be chained

        return call

    def __setattr__(self, name: str, value: Any) -> None:
        nn = sys.modules.get("torch.nn")
        is_layer = isinstance(value, (getattr(nn, "Module", ()), getattr(nn, "Parameter", ())))
        if name in _OF_THE_NETWORK or (is_layer and name != "_network"):
            setattr(self.network, name, value)
        else:
            super().__setattr__(name, value)
