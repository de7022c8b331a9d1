"""Checks that need only NumPy, so that they also run as another CPU, or under emulation.

Run as a script, it prints a digest of int8 results, which must be the same everywhere.
"""

import hashlib

import numpy as np

from stackner.runtime import jit
from stackner.runtime.chain import Chain
from stackner.runtime.lstm import LSTMWeights, TunedCharacterModel, TunedLayer
from stackner.runtime.products import TunedLinear


def random_lstm(rng, inputs, units):
    shapes = [(4 * units, inputs), (4 * units, units), (4 * units,), (4 * units,)]
    spread = 2 / np.sqrt(units)
    return LSTMWeights(*(rng.uniform(-spread, spread, shape).astype("f") for shape in shapes))


def check_sums_are_exact(rows, inputs, outputs=37):
    """Whole weights and inputs that reach 127 are quantised to themselves."""
    rng = np.random.default_rng(rows)
    pairs = np.array([[127, 0], [-127, 0], [64, 63], [-63, -64], [127, -127]])
    weight = pairs[rng.integers(5, size=(outputs, inputs))].reshape(outputs, -1)[:, :inputs]
    weight[:, :2], weight[1] = pairs[0], np.resize(pairs[2], inputs)
    operands = rng.choice([-127, 127, 127], (rows, inputs))
    operands[0] = 127
    linear = TunedLinear(weight.astype("f"), np.zeros(outputs), [inputs], "int8")
    assert np.array_equal(linear([operands]), (operands @ weight.T).astype("f"))


def results(precision):
    """Each stage's output, for a small tagger with random weights."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 9, 31)
    table, lstms = rng.uniform(-1, 1, (20, 7)), [random_lstm(rng, 7, 40), random_lstm(rng, 40, 40)]
    characters = rng.integers(20, size=3 * lengths.sum())
    model = TunedCharacterModel(table.astype("f"), lstms, None, precision)
    states = model(characters, 3 * lengths, np.arange(2, len(characters), 3))
    words = rng.uniform(-1, 1, (len(states), 5))
    folded = rng.uniform(-1, 1, (30, 45)).astype("f"), np.ones(30, "f")
    layer = TunedLayer([random_lstm(rng, 30, 21) for _ in "fb"], [40, 5], precision, folded)
    blocks = layer([states, words], lengths)
    scores = TunedLinear(rng.uniform(-3, 3, (9, 42)), np.zeros(9), [21, 21], precision)(blocks)
    return [
        states,
        *blocks,
        scores,
        Chain(rng.uniform(-1, 1, (10, 10))).decode(scores, lengths).path,
    ]


def digest():
    return hashlib.sha256(b"".join(each.tobytes() for each in results("int8"))).hexdigest()


if __name__ == "__main__":
    jit.wait_for_kernels()
    for count in (1, 2, 9, 101):
        check_sums_are_exact(count, 301)
    compiled = results("float32")
    with jit.interpreted():
        for ours, theirs in zip(compiled, results("float32"), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)
    print(digest())
