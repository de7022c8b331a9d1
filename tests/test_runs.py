"""A run never loses or spoils a trained model, and takes Flair's arguments."""

import os
import subprocess
import sys
from pathlib import Path

import builders
import pytest
import torch
from conftest import SAMPLES

from stackner import (
    Corpus,
    CorpusError,
    Dictionary,
    DocumentPoolEmbeddings,
    LanguageModelTrainer,
    ModelError,
    ModelTrainer,
    OneHotEmbeddings,
    Sentence,
    SequenceTagger,
    TextClassifier,
    TextCorpus,
    write_sentences,
)
from stackner.cli import main
from stackner.trainers.examples import Examples
from stackner.trainers.supervision import Supervision


def tagger(types=("PER", "LOC", "ORG"), vocabulary=builders.WORDS):
    words = OneHotEmbeddings(Dictionary(items=vocabulary), embedding_length=8)
    return builders.tagger(words, types, word_dropout=0.0, locked_dropout=0.0)


def train(corpus, folder, model=None, **options):
    model = model or tagger()
    return model, ModelTrainer(model, corpus).train(folder, **{"max_epochs": 2} | options)


def model_in(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize("change", ["labels", "vocabulary", "frozen", "dev", "optimizer"])
def test_resuming_another_run_is_refused(change, corpus, tmp_path):
    def model(is_changed):
        made = tagger(
            ("ORG", "LOC", "PER") if is_changed and change == "labels" else ("PER", "LOC", "ORG"),
            builders.WORDS[:: -1 if is_changed and change == "vocabulary" else 1],
        )
        weight = made.embeddings.table.weight.requires_grad_(False)
        weight.fill_(is_changed and change == "frozen")
        return made

    train(corpus, tmp_path, model(False))
    before = model_in(tmp_path)
    corpus.dev = corpus.dev[change == "dev" :]
    rate = 0.1 if change == "optimizer" else None
    cause = {"dev": "other dev data", "optimizer": "another optimizer"}.get(change, "another model")
    with pytest.raises(ModelError, match=cause):
        train(corpus, tmp_path, model(True), max_epochs=4, learning_rate=rate, resume=True)
    assert model_in(tmp_path) == before


def test_the_command_resumes_though_the_commonest_label_has_changed(corpus, tmp_path):
    command = ["train", "--train", f"{tmp_path}/train.conll", "--dev", f"{SAMPLES}/ner/dev.txt"]
    command += ["-o", str(tmp_path / "out"), "--folds", "0", "--resume", "--epochs"]
    write_sentences(corpus.train, tmp_path / "train.conll")
    assert main([*command, "6"]) == 0
    before = SequenceTagger.load(tmp_path / "out").evaluate(corpus.dev, "ner").main_score
    with_org = [each for each in corpus.train if "ORG" in [span.tag for span in each.get_spans()]]
    write_sentences(corpus.train + with_org * 4, tmp_path / "train.conll")
    assert main([*command, "6"]) == 1  # there is no epoch left in which to learn from them
    assert main([*command, "7"]) == 0
    after = SequenceTagger.load(tmp_path / "out").evaluate(corpus.dev, "ner").main_score
    assert after >= before > 0.5


def test_every_earlier_model_is_kept(corpus, tmp_path):
    models = []
    for _ in range(3):
        train(corpus, tmp_path)
        models.append(model_in(tmp_path))
    assert [model_in(tmp_path / name) for name in ("previous", "previous-2", ".")] == models
    assert len(set(models)) == 3


def test_a_rerun_that_is_stopped_leaves_the_earlier_model(corpus, tmp_path, monkeypatch, capsys):
    train(corpus, tmp_path)
    first = model_in(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Supervision, "losses", interrupt)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(corpus, tmp_path)
        assert f"{tmp_path}/previous/model.safetensors, and is still" in capsys.readouterr().err
    assert model_in(tmp_path) == model_in(tmp_path / "previous") == first
    assert not (tmp_path / "previous-2").exists()


def test_a_second_run_in_a_busy_folder_is_refused(corpus, tmp_path, monkeypatch):
    refusals = []

    def start_another(_):
        with pytest.raises(ModelError, match="Another run") as refusal:
            train(corpus, tmp_path, resume=len(refusals) == 1)
        refusals.append(refusal)

    monkeypatch.setattr(Supervision, "remark", start_another)
    train(corpus, tmp_path)
    assert len(refusals) == 2 and not (tmp_path / "previous").exists()


@pytest.mark.parametrize("rate", [1e3, 1e6, 1e38])
def test_a_run_that_diverges_is_an_error(rate, corpus, tmp_path):
    with pytest.raises(FloatingPointError, match="diverged"):
        train(corpus, tmp_path, learning_rate=rate)
    assert not (tmp_path / "model.safetensors").exists()


def test_a_run_that_ends_having_learnt_nothing_is_an_error(corpus, tmp_path):
    model = tagger()
    with torch.no_grad():
        model.output.bias[0] = 5
    with pytest.raises(ModelError, match="no label right"):
        train(corpus, tmp_path, model, learning_rate=1e-30, patience=1, max_epochs=9)


@pytest.mark.parametrize("kind", ["one class", "multi-label", "tokens"])
def test_one_class_is_an_error(kind, tmp_path):
    sentences, labels = builders.random_sentences(20), Dictionary(False, ["good", "bad"])
    for sentence in sentences:
        for place in sentence if kind == "tokens" else [sentence]:
            place.add_label("ner", "good")
    pooled = DocumentPoolEmbeddings([builders.one_hot()])
    model = TextClassifier(pooled, "ner", labels, multi_label=kind == "multi-label")
    with pytest.raises(CorpusError, match="Every training .* is labelled good"):
        train(Corpus(sentences), tmp_path, tagger(labels) if kind == "tokens" else model)


def test_dev_counts_spans_that_the_model_cannot_learn(tmp_path):
    sentence = Sentence("Bank of Oslo left")
    sentence[0:3].add_label("ner", "ORG")
    sentence[2:3].add_label("ner", "LOC")
    _, result = train(
        Corpus([sentence] * 8, [sentence], []), None, learning_rate=0.04, max_epochs=20
    )
    assert max(result["dev_score_history"]) == pytest.approx(2 / 3)


@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback device")
def test_processes_resume_and_distil_without_a_shared_disk(tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [
        sys.executable,
        *torchrun,
        Path(__file__).parent / "resume_on_own_disks.py",
        tmp_path,
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run(command, env=os.environ | loopback, check=True, timeout=300)
    weights = [torch.load(tmp_path / f"weights-{rank}.pt") for rank in (0, 1)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert (tmp_path / "0" / "training.log").read_text().count("Epoch 1:") == 1
    assert not (tmp_path / "1").exists()


def test_chunks_bound_the_sentences_in_the_network_and_change_no_step(corpus, monkeypatch):
    monkeypatch.setattr("stackner.trainers.fit.has_bfloat16", lambda device: False)
    sizes, loss, weights = [], Examples.loss, []
    monkeypatch.setattr(Examples, "loss", lambda self, at: sizes.append(len(at)) or loss(self, at))
    for chunk in (None, 3):
        torch.manual_seed(0)
        sizes.clear()
        options = {"learning_rate": 0.1, "mini_batch_size": 16, "mini_batch_chunk_size": chunk}
        weights.append(train(corpus, None, **options)[0].state_dict())
        assert max(sizes) == (chunk or 16)
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


def test_a_language_model_takes_chunks_and_flairs_arguments(tmp_path, monkeypatch):
    monkeypatch.setattr("stackner.trainers.fit.has_bfloat16", lambda device: False)
    weights = []
    for chunk in (None, 3):
        torch.manual_seed(0)
        model = builders.language_model(dropout=0.0)
        text = TextCorpus(SAMPLES / "text.txt", model.dictionary)
        flairs = {"anneal_factor": 0.25, "clip": 0.2, "checkpoint": True, "num_workers": 2}
        LanguageModelTrainer(model, text, torch.optim.SGD).train(
            tmp_path, 40, 8, 1.0, max_epochs=1, mini_batch_chunk_size=chunk, **flairs
        )
        weights.append(model.state_dict())
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


def test_flairs_arguments_for_memory_and_logs_change_nothing(corpus, tmp_path):
    flairs = {"embeddings_storage_mode": "none", "monitor_test": True, "write_weights": True}
    flairs |= {"eval_batch_size": 64, "shuffle": True, "plugins": [], "save_model_each_k_epochs": 2}
    weights = []
    for options in ({}, flairs):
        torch.manual_seed(0)
        weights.append(train(corpus, tmp_path, **options)[0].state_dict())
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert (tmp_path / "training.log").read_text().count("test F1") == 2
    assert SequenceTagger.load(tmp_path / "model_epoch_2.pt").label_names == ["PER", "LOC", "ORG"]


@pytest.mark.parametrize(
    "option",
    [
        {"weight_decay": 0.5},
        {"momentum": 0.9},
        {"warmup_fraction": 0.0},
        {"max_grad_norm": 1e-3},
        {"decoder_learning_rate": 0.01},
        {"train_with_test": True},
    ],
    ids=lambda option: next(iter(option)),
)
def test_flairs_arguments_that_change_a_result_do(option, corpus):
    weights = []
    for options in ({}, option):
        torch.manual_seed(0)
        weights.append(train(corpus, None, learning_rate=0.1, **options)[0].output.weight)
    assert not torch.allclose(*weights)


def test_flairs_arguments_for_scores_and_stopping(corpus):
    metric = ("macro avg", "recall")
    model, result = train(corpus, None, main_evaluation_metric=metric, exclude_labels=["ORG"])
    report = model.evaluate(corpus.test, "ner", exclude_labels=["ORG"]).classification_report
    assert result["test_score"] == report["macro avg"]["recall"]
    stalling = {"learning_rate": 0.0, "max_epochs": 9, "min_learning_rate": 1e-4}
    assert len(train(corpus, None, **stalling)[1]["dev_loss_history"]) == 3
    assert (
        len(train(corpus, None, initial_extra_patience=3, **stalling)[1]["dev_loss_history"]) == 5
    )


def test_flairs_other_arguments_are_refused_with_the_alternative(corpus):
    with pytest.raises(ValueError, match="multi_gpu=True.*torchrun"):
        train(corpus, None, multi_gpu=True)
    with pytest.raises(ValueError, match="shuffle=False.*seed"):
        train(corpus, None, shuffle=False)
    with pytest.raises(TypeError, match="'max_epoch'"):
        train(corpus, None, max_epoch=3)
