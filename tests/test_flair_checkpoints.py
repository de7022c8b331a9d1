"""Tiny models saved by eight Flair releases, each beside what that release predicts with it."""

import json
import os
import random
import shutil
import sys
from pathlib import Path

import pytest
import torch

from stackner import (
    Classifier,
    DownloadError,
    FlairEmbeddings,
    LanguageModel,
    ModelError,
    ModelTrainer,
    Sentence,
    SequenceTagger,
    WordEmbeddings,
)
from stackner.cli import main
from stackner.data.batch import Batch
from stackner.data.context import link_sentences
from stackner.runtime.chain import Chain
from stackner.runtime.products import has_int8

FOLDER = Path(__file__).parent / "flair"
TAGGER = FOLDER / "0.15.1" / "tagger.pt"


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize(
    "file",
    sorted(FOLDER.glob("*/expected*.json")),
    ids=lambda file: f"{file.parent.name}/{file.stem}",
)
def test_same_results_as_flair(file, converted, tmp_path):
    expected = json.loads(file.read_text(encoding="utf-8"))
    source = file.parent / expected["model"]
    if converted:
        assert main(["convert", str(source), "-o", str(source := tmp_path / "converted")]) == 0
    tagger = Classifier.load(source)
    sentences = [Sentence(case["tokens"]) for case in expected["sentences"]]
    link_sentences(sentences)  # Flair's pooled memory ran on from each sentence to the next
    tagger.predict(sentences)
    if "labels" in expected["sentences"][0]:
        wanted = [label for case in expected["sentences"] for label in case["labels"]]
        assert [sentence.tag for sentence in sentences] == [label["label"] for label in wanted]
        scores = [label["score"] for label in wanted]
        assert [sentence.score for sentence in sentences] == pytest.approx(scores, abs=1e-4)
        return
    transitions = tagger.head.transition_scores().detach().double().numpy()
    for sentence, case in zip(sentences, expected["sentences"], strict=True):
        if "spans" in case:
            spans = [(*span.place, span.tag) for span in sentence.get_spans(expected["label_type"])]
            assert spans == [(span["start"], span["end"], span["label"]) for span in case["spans"]]
        else:
            assert [token.tag for token in sentence] == case["tags"]
            assert [token.score for token in sentence] == pytest.approx(
                case["tag_scores"], abs=1e-4
            )
        batch = Batch([sentence])
        path = Chain(transitions).decode(tagger(batch).detach().numpy(), batch.lengths).path
        tags = [tagger.tagset.tags[index] for index in path]
        assert tags == case.get("tags", tags)  # not every file records them
        vectors = tagger.embeddings(batch)
        for name, columns in [
            ("embedding_first8", vectors[:, :8]),
            ("embedding_last8", vectors[:, -8:]),
        ]:
            torch.testing.assert_close(columns, torch.tensor(case.get(name, columns.tolist())))
    assert "flair" not in sys.modules


@pytest.mark.parametrize(
    "file", sorted(FOLDER.glob("*/lm-*.pt")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_a_language_model_file_equals_its_copy_in_the_tagger(file):
    model = LanguageModel.load(file)
    assert model.is_forward_lm == ("forward" in file.name)
    assert model.calculate_perplexity("Mira left Oslo .") < len(model.dictionary)
    parts = SequenceTagger.load(file.with_name("tagger.pt")).embeddings.parts()
    (inner,) = [
        part
        for part in parts
        if hasattr(part, "lm") and part.lm.is_forward_lm == model.is_forward_lm
    ]
    batch = Batch([Sentence("Zoë left Oslo.")])
    assert torch.equal(FlairEmbeddings(file)(batch), inner(batch))


def test_an_older_language_model_that_a_newer_release_trained_further():
    model = LanguageModel.load(FOLDER / "0.15.1/finetuned-lm.pt")  # its recurrent_type is "lstm"
    assert model.calculate_perplexity("Mira left Oslo .") < len(model.dictionary)


def test_a_config_beside_a_flair_model_is_ignored(tmp_path):
    shutil.copy(TAGGER, tmp_path / "pytorch_model.bin")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    assert "LOC" in SequenceTagger.load(tmp_path).label_names


def test_a_gensim_3_file():
    in_tagger = SequenceTagger.load(FOLDER / "0.4.2/tagger.pt").embeddings.parts()[-1]
    assert torch.equal(
        WordEmbeddings(FOLDER / "0.4.2/tiny.gensim").table.matrix, in_tagger.table.matrix
    )


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("0.8/classifier.pt", "holds a TextClassifier"),
        ("0.8/lm-forward.pt", "holds a LanguageModel"),
        ("0.10/stable.pt", "OneHotEmbeddings with stable=True"),
        ("0.15.1/gru.pt", "recurrent_type='GRU'"),
    ],
)
def test_refused_by_name(file, named):
    with pytest.raises(ModelError, match=named):
        SequenceTagger.load(FOLDER / file)


@pytest.mark.parametrize("is_zip", [True, False])
def test_pickled_code_is_never_run(tmp_path, is_zip):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    state = {"state_dict": {}, "tag_dictionary": MakesFolder()}
    torch.save(state, tmp_path / "model.pt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(ModelError, match="model.pt"):
        SequenceTagger.load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("release", ["0.4.2", "0.15.1"])
def test_a_file_cut_anywhere_gives_one_clear_error(release, tmp_path):
    content = (FOLDER / release / "tagger.pt").read_bytes()
    for size in random.Random(0).sample(range(len(content)), 30):
        (tmp_path / "cut.pt").write_bytes(content[:size])
        with pytest.raises(ModelError, match="cut.pt.*again"):
            SequenceTagger.load(tmp_path / "cut.pt")


def test_an_imported_tagger_can_be_trained_further(corpus, tmp_path):
    tagger = SequenceTagger.load(TAGGER)
    tagger.add_labels(["DATE"])
    losses = ModelTrainer(tagger, corpus).train(tmp_path, max_epochs=5)["dev_loss_history"]
    assert losses[-1] < losses[0] and "S-DATE" in SequenceTagger.load(tmp_path).tagset.tags


@pytest.mark.skipif(not has_int8(), reason="this CPU has no int8 products")
def test_convert_records_the_int8_check(tmp_path, capsys):
    (tmp_path / "sample.txt").write_text("Mira Okafor visited Lisbon in 1998.\n")
    assert SequenceTagger.load(TAGGER).precision == "float32"
    main(
        [
            "convert",
            str(TAGGER),
            "-o",
            str(tmp_path / "out"),
            "--sample",
            str(tmp_path / "sample.txt"),
        ]
    )
    assert "F1 100.00 over 2 labels" in capsys.readouterr().out
    assert SequenceTagger.load(tmp_path / "out").precision == "int8"


def test_a_language_model_is_downloaded_once(server, tmp_path, monkeypatch):
    monkeypatch.setattr("stackner.storage.downloads.FLAIR_URL", server.url)
    monkeypatch.setenv("STACKNER_CACHE", str(tmp_path / "cache"))
    with pytest.raises(DownloadError, match="404"):
        FlairEmbeddings("news-forward")
    shutil.copy(FOLDER / "0.4.2/lm-forward.pt", server.folder / "news-forward-0.4.1.pt")
    server.cuts_off = True
    with pytest.raises(DownloadError, match="cut short"):
        FlairEmbeddings("news-forward")
    assert not list((tmp_path / "cache").iterdir())
    server.cuts_off = False
    assert FlairEmbeddings("news-forward").embedding_length == 16
    server.requests.clear()
    assert FlairEmbeddings("news-forward").embedding_length == 16 and not server.requests


def test_short_names_of_every_kind(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKNER_CACHE", str(tmp_path / "cache"))
    for setting in ("FLAIR_URL", "FLAIR_VECTORS_URL", "FLAIR_MODELS_URL"):
        monkeypatch.setattr(f"stackner.storage.downloads.{setting}", server.url)
    (server.folder / "de-pos").mkdir()
    for ours, published in {
        "0.4.2/lm-forward.pt": "lm-mix-german-forward-v0.2rc.pt",
        "0.4.2/lm-backward.pt": "lm-jw300-backward-v0.1.pt",
        "0.4.2/tiny.gensim": "de-crawl-fasttext-300d-1M",
        "0.4.2/tiny.gensim.vectors.npy": "de-crawl-fasttext-300d-1M.vectors.npy",
        "0.15.1/pos-nocrf.pt": "de-pos/de-pos-ud-hdt-v0.5.pt",
    }.items():
        shutil.copy(FOLDER / ours, server.folder / published)
    assert FlairEmbeddings("de-forward").lm.is_forward_lm
    assert not FlairEmbeddings("multi-backward").lm.is_forward_lm
    assert WordEmbeddings("de-crawl").embed(Sentence("Lisbon"))[0][0].embedding.any()
    assert SequenceTagger.load("de-pos").tag("Mira left.").sentences[0][0].tag != "O"
    with pytest.raises(ModelError, match="Transformer.*ner-ontonotes"):
        SequenceTagger.load("ner-large")
