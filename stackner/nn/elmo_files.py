"""ELMo's published options and HDF5 weights."""

import json
from typing import Any

import numpy as np
import torch

from stackner.errors import ModelError
from stackner.extras import import_extra
from stackner.files import PathLike, open_text, require_file
from stackner.nn.elmo import ELMo


def read_options(path: PathLike) -> dict[str, Any]:
    try:
        with open_text(path) as stream:
            options = json.load(stream)
        with torch.device("meta"):
            ELMo(options)
    except (ValueError, LookupError, TypeError) as error:
        raise ModelError(f"{path} is not ELMo's options.json ({error!r}). Check it.") from error
    return options


def read_weights(path: PathLike, network: ELMo) -> None:
    """Fill the network in place."""
    h5py = import_extra("h5py", "elmo", "Reading ELMo's weights")
    require_file(path)
    try:
        with h5py.File(path, "r") as file:
            weights = _weights(file, network)
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except (OSError, LookupError, RuntimeError, ValueError) as error:
        raise ModelError(
            f"{path} is not the whole HDF5 file of these options. Download the pair again."
        ) from error


def _weights(file: Any, network: ELMo) -> dict[str, np.ndarray]:
    weights = {
        "cnn.table.weight": file["char_embed"][:],
        "cnn.projection.weight": file["CNN_proj/W_proj"][:].T,
        "cnn.projection.bias": file["CNN_proj/b_proj"][:],
    }
    for index in range(len(network.cnn.filters)):
        kernel = file[f"CNN/W_cnn_{index}"][0]  # [width, size, filters]
        weights[f"cnn.filters.{index}.weight"] = kernel.T.reshape(kernel.shape[2], -1)
        weights[f"cnn.filters.{index}.bias"] = file[f"CNN/b_cnn_{index}"][:]
    for index in range(len(network.cnn.highways)):
        group = file[f"CNN_high_{index}"]
        for ours, theirs in [("weight", "W"), ("bias", "b")]:
            halves = [group[f"{theirs}_{half}"][:].T for half in ("transform", "carry")]
            weights[f"cnn.highways.{index}.{ours}"] = np.concatenate(halves)
    for index in range(len(network.lstms)):
        cell = file[f"RNN_{index % 2}/RNN/MultiRNNCell/Cell{index // 2}/LSTMCell"]
        inward, recurrent = np.split(cell["W_0"][:].T, 2, 1)
        weights[f"lstms.{index}.inward.weight"] = inward
        weights[f"lstms.{index}.inward.bias"] = cell["B"][:]
        weights[f"lstms.{index}.recurrent.weight"] = recurrent
        weights[f"lstms.{index}.projection.weight"] = cell["W_P_0"][:].T
    return weights
