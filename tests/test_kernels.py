"""The arithmetic against integers and torch, on each kind of CPU, and before it is compiled."""

import os
import subprocess
import sys
from pathlib import Path

import kernel_checks
import numpy as np
import pytest
import torch

from stackner.nn import backend
from stackner.nn.leaves import with_tuned_linears
from stackner.runtime import cpu, jit, lstm, machine_code
from stackner.runtime.products import TunedLinear


@pytest.fixture(params=["compiled", "numpy"])
def form(request):
    jit.wait_for_kernels()
    with jit.interpreted(request.param == "numpy"):
        yield


def run(*arguments, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    command = [sys.executable, "-B", *arguments]
    return subprocess.check_output(command, env=environment, text=True, timeout=200).strip()


def test_tanh():
    x = np.linspace(-30, 30, 100_001, dtype=np.float32)
    assert np.abs(lstm.tanh(x) - np.tanh(x)).max() < 3e-6


@pytest.mark.parametrize(("rows", "inputs"), [(1, 3), (2, 16), (9, 301), (200, 17), (7, 3001)])
def test_int8_sums_are_exact_at_the_extremes(rows, inputs, form):
    kernel_checks.check_sums_are_exact(rows, inputs)


@pytest.mark.parametrize(
    ("precision", "tolerance"),
    [("float32", 2e-5), ("int16", 1e-4), ("bfloat16", 0.02), ("int8", 0.03)],
)
@pytest.mark.parametrize("seed", range(5))
def test_lstms_match_torch(seed, precision, tolerance, form, monkeypatch):
    if precision == "int16":  # how large float32 matrices are kept
        monkeypatch.setattr(lstm, "_MANY_WEIGHTS", 1)
        precision = "float32"
    rng = np.random.default_rng(seed)
    widths, units = rng.integers(1, 40, 1 + seed // 2 % 2).tolist(), int(rng.integers(1, 70))
    lengths = rng.integers(1, 12, [1, 130, 24, 130, 7][seed])
    torch.manual_seed(seed)
    rnns = [torch.nn.LSTM(sum(widths), units) for _ in range(2)]
    rows = torch.randn(lengths.sum(), sum(widths))
    weights = [lstm.LSTMWeights(*(w.detach().numpy() for w in rnn.parameters())) for rnn in rnns]
    layer = lstm.TunedLayer(weights, widths, precision)
    forward, backward = layer([block.numpy() for block in rows.split(widths, 1)], lengths)
    with torch.no_grad():
        sequences = rows.split(lengths.tolist())
        expected = [
            torch.cat([rnns[0](each)[0] for each in sequences]),
            torch.cat([rnns[1](each.flip(0))[0].flip(0) for each in sequences]),
        ]
    np.testing.assert_allclose([forward, backward], torch.stack(expected), atol=tolerance)


def test_the_numpy_forms_give_the_same_bits_in_int8():
    jit.wait_for_kernels()
    with jit.interpreted():
        expected = kernel_checks.digest()
    assert kernel_checks.digest() == expected


@pytest.mark.skipif(not cpu.has("avx2"), reason="this CPU cannot stand in for others")
@pytest.mark.parametrize("features", ["+avx2,+fma", ""])
def test_other_cpus_give_the_same_bits_in_int8(features):
    assert run(kernel_checks.__file__, NUMBA_CPU_FEATURES=features) == kernel_checks.digest()


@pytest.mark.skipif(not cpu.has("avx512vnni"), reason="oneDNN's int8 is tested only with VNNI")
def test_onednn_gives_the_same_bits_in_int8(monkeypatch):
    layer, rows, found = torch.nn.Sequential(torch.nn.Linear(64, 50)), torch.randn(37, 64), []
    for has_amx in (False, True):
        monkeypatch.setattr(backend, "has_matrix_units", lambda answer=has_amx: answer)
        found.append(with_tuned_linears(layer, "int8")(rows))
    assert torch.equal(*found)


def test_shapes_are_checked_before_a_kernel_reads_memory():
    with pytest.raises(ValueError, match="shape"):
        TunedLinear(np.ones((3, 20)), np.ones(3), [20], "int8")([np.ones((2, 500))])
    weights = kernel_checks.random_lstm(np.random.default_rng(0), 4, 8)
    model = lstm.TunedCharacterModel(np.ones((5, 4)), [weights], None, "int8")
    for characters, length in [([5], 1), ([-1], 1), ([0], 2)]:
        with pytest.raises(ValueError, match="alphabet|lengths"):
            model(np.array(characters), np.array([length]), np.array([0]))


COLD_JOB = """
import os, sys, threading, time
from kernel_checks import digest
from stackner.runtime import jit

first = digest()
assert not any(each.load() for each in jit.KERNELS)
while threading.active_count() == 1:  # until the compiler has been started
    assert digest() == first
if os.fork() == 0:
    jit._PATIENCE_SECONDS = 1e9
    os._exit(digest() != first)
assert os.wait()[1] == 0
while not jit.has_kernels():
    assert digest() == first
    time.sleep(0.2)
assert digest() == first and "numba" not in sys.modules
print(first)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_job_with_no_cache_switches_to_compiled_kernels_and_can_fork_meanwhile(tmp_path):
    (unusable := tmp_path / "a file").touch()
    assert run("-c", COLD_JOB, NUMBA_CACHE_DIR=unusable) == kernel_checks.digest()


def test_warming_up_needs_a_folder(tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "a file"))
    with pytest.raises(OSError, match="NUMBA_CACHE_DIR"):
        jit.compile_all()


def test_damaged_code_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    machine_code.write("name", b"some code")
    assert machine_code.read("name") == b"some code"
    (file,) = tmp_path.rglob("name*")
    file.write_bytes(file.read_bytes()[:-1])
    assert machine_code.read("name") is None


@pytest.mark.parametrize(
    ("statement", "name"), [("from far import far", "far"), ("import far", "far.far")]
)
def test_a_change_to_a_helper_in_another_file_recompiles_its_caller(
    statement, name, tmp_path, monkeypatch
):
    head = "from stackner.runtime.jit import helper, kernel\n"
    caller = f"{statement}\n@kernel()\ndef near(x: int) -> int:\n    return {name}(x)\n"
    (tmp_path / "near.py").write_text(head + caller)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    for added in (1, 2):
        (tmp_path / "far.py").write_text(f"{head}@helper\ndef far(x):\n    return x + {added}\n")
        assert __import__("near").near(40) == 40 + added
        del sys.modules["near"], sys.modules["far"]
