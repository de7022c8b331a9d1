"""Forks, threads, torch's modes, and changes to a model that has already predicted."""

import copy
import multiprocessing
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import builders
import pytest
import torch
from builders import opinionated_tagger, predictions, random_sentences
from conftest import ROOT

import stackner
from stackner import (
    Dictionary,
    DocumentPoolEmbeddings,
    DocumentRNNEmbeddings,
    Sentence,
    SequenceTagger,
    TextClassifier,
)
from stackner.runtime.products import has_int8
from stackner.runtime.threads import calling_torch

FORKING = """
import multiprocessing, sys, stackner
{before}
def work(_):
    return [len(list(model.pipe(["Mira Holt left Oslo."] * 300))) for model in models]
for _ in range(4):  # a fork straight after a call races with the end of its threads
    {warm}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(work, range(2)).get(60) == [work(0)] * 2
"""
WITH_TORCH = f"""
import torch
torch.set_num_threads(2)
torch.ones(900, 900) @ torch.ones(900, 900)  # OpenMP's threads now exist, in this process only
models = [stackner.load("ner"), stackner.load("{ROOT}/tests/format-1/classifier.safetensors")]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(
    ("before", "warm"),
    [("models = [stackner.load('ner')]", ""), (WITH_TORCH, "work(0)")],
    ids=["alone", "beside torch"],
)
def test_a_forked_worker_can_tag(before, warm, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", FORKING.format(before=before, warm=warm)], check=True)


def test_a_forked_process_keeps_torchs_libraries_to_one_thread_while_it_calls_them(monkeypatch):
    def counts():
        return set(re.findall(r"_get_max_threads\(\) : (\d+)", torch.__config__.parallel_info()))

    monkeypatch.setattr("stackner.runtime.threads._FIRST_PROCESS", -1)
    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        before = counts()
        with calling_torch():
            assert counts() <= {"1"}
        assert counts() == before
    finally:
        torch.set_num_threads(usual)


def test_the_slim_install_tags_saves_and_says_what_needs_torch(tmp_path):
    program = f"""
import pickle, sys
sys.modules["torch"] = None
import stackner
from stackner.nn import Classifier
stackner.set_seed(1)
for name in ("ner", "upos", "sentiment"):
    model = Classifier.load(name).eval().to(stackner.device)
    expected = str(model.tag("Mira Holt left Oslo."))
    assert str(pickle.loads(pickle.dumps(model)).tag("Mira Holt left Oslo.")) == expected
model = stackner.load("{ROOT}/tests/format-1/tagger.safetensors")
model.save("{tmp_path}/copy")
assert model.card == stackner.load("{tmp_path}/copy").card
for needy in (
    "model.embeddings", "model.train()", "model.to('cuda')", "model.add_labels(['X'])",
    "stackner.ModelTrainer", "stackner.WordEmbeddings", "stackner.LanguageModel",
    "stackner.load('ner', 'cuda')", "stackner.load('{ROOT}/tests/flair/0.15.1/tagger.pt')",
    "stackner.load('{ROOT}/tests/format-1/classifier.safetensors')",
):
    try:
        eval(needy)
    except stackner.MissingExtraError as error:
        assert "needs torch" in str(error) and "pip install" in str(error), error
    else:
        raise SystemExit(needy)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("options", [{}, {"rnn_type": "GRU"}, {"rnn_type": "Transformer"}], ids=str)
def test_the_callers_torch_modes_change_nothing(options, tmp_path):
    model = opinionated_tagger(hidden_size=12, **options)
    model.save(tmp_path / "model")
    expected = predictions(model, random_sentences(10))
    with torch.inference_mode(), torch.autocast("cpu"):
        loaded = SequenceTagger.load(tmp_path / "model")
        assert predictions(loaded, random_sentences(10)) == expected
        weight = loaded.output.weight
    assert predictions(loaded, random_sentences(10)) == expected
    weight.sum().backward()  # it can still be trained


def assign(model, other):
    model.load_state_dict(other.state_dict(), assign=True)


def write_through_data(model, other):
    for mine, theirs in zip(model.parameters(), other.parameters(), strict=True):
        mine.data.copy_(theirs)


def replace_layers(model, other):
    for name, layer in other.named_children():
        setattr(model, name, layer)


def replace_inner_layers(model, other):
    model.embeddings.stack[1] = other.embeddings.stack[1]


def change_a_setting(model, other):
    model.embeddings.stack[0].lower_capitalized = True


def step_a_fused_optimizer(model, other):
    weights = [model.output.weight]
    weights[0].grad = torch.randn_like(weights[0])
    torch.optim.AdamW(weights, lr=5.0, fused=True).step()


@pytest.mark.parametrize(
    "change",
    [
        assign,
        write_through_data,
        replace_layers,
        replace_inner_layers,
        change_a_setting,
        step_a_fused_optimizer,
    ],
)
def test_any_change_takes_effect(change, tmp_path):
    opinionated_tagger().save(tmp_path / "model")
    model = SequenceTagger.load(tmp_path / "model")
    list(model.parameters())
    before = predictions(model, random_sentences(10))
    change(model, opinionated_tagger())
    after = predictions(model, random_sentences(10))
    model.save(tmp_path / "model")
    assert before != after == predictions(stackner.load(tmp_path / "model"), random_sentences(10))


@pytest.mark.skipif(not has_int8(), reason="this CPU has no int8 products")
def test_a_precision_set_during_the_first_call_holds_for_the_next(monkeypatch):
    model = opinionated_tagger()
    twin, build = copy.deepcopy(model), SequenceTagger._tuned_network
    twin.precision = "int8"
    expected = predictions(twin, random_sentences(10))

    def interrupted(*arguments):
        model.precision = "int8"
        return build(*arguments)

    monkeypatch.setattr(SequenceTagger, "_tuned_network", interrupted)
    assert predictions(model, random_sentences(10)) != expected
    assert predictions(model, random_sentences(10)) == expected


def test_a_new_threshold_takes_effect_and_is_saved(tmp_path):
    embeddings = DocumentPoolEmbeddings([builders.one_hot()])
    model = TextClassifier(embeddings, "has", Dictionary(False, "abc"), True, 0.999)
    assert model.tag("the Bank").labels == []
    model.multi_label_threshold = 0.001
    model.save(tmp_path / "model")
    for each in (model, stackner.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert len(each.tag("the Bank").labels) == 3


def test_embedding_switches_no_mode_that_threads_share():
    embeddings, modes = DocumentRNNEmbeddings([builders.one_hot()], 8, dropout=0.5), []
    embeddings.embeddings.stack[0].register_forward_hook(
        lambda *_: modes.append(embeddings.dropout.training)
    )
    with ThreadPoolExecutor(4) as pool:
        embedded = list(pool.map(embeddings.embed, [Sentence("the Bank") for _ in range(40)]))
    assert all(torch.equal(each.embedding, embedded[0][0].embedding) for (each,) in embedded)
    assert modes == [True] * 40


def test_threads_that_ask_for_the_network_get_the_same_one(tmp_path):
    builders.tagger().save(tmp_path / "model")
    model, together = SequenceTagger.load(tmp_path / "model"), threading.Barrier(4)

    def ask(_):
        together.wait()
        return model.network

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(ask, range(4)))) == 1


def test_the_default_device_and_seed(monkeypatch):
    assert stackner.device == torch.device("cpu") == SequenceTagger.load("ner").device
    stackner.set_seed(3)
    first = builders.tagger().output.weight
    stackner.set_seed(3)
    assert torch.equal(builders.tagger().output.weight, first)
    monkeypatch.setitem(vars(stackner), "device", torch.device("meta"))
    assert builders.tagger().device.type == "meta"
    monkeypatch.setitem(vars(stackner), "device", "cuda:99")
    with pytest.raises(ValueError, match="cuda:99"):
        SequenceTagger.load("ner")


def test_worker_processes_give_the_same_documents_in_order(ner, monkeypatch):
    monkeypatch.setattr("stackner.runtime.processes.RUN_CHARACTERS", 300)
    texts = [sentence.text for sentence in random_sentences(100)]
    found = []
    with pytest.raises(TypeError, match="NoneType"):
        found.extend(map(str, ner.pipe([*texts, None], n_process=2)))
    assert found == list(map(str, ner.pipe(texts)))
    assert not multiprocessing.active_children()
    with pytest.raises(ValueError, match="n_process"):
        ner.pipe(texts, n_process=0)
