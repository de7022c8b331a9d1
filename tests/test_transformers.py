"""Tiny BERT and RoBERTa models, with the transformers library as the oracle."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch

from stackner import (
    Classifier,
    Corpus,
    Document,
    MissingExtraError,
    ModelError,
    ModelTrainer,
    Sentence,
    SequenceTagger,
    TransformerWordEmbeddings,
)
from stackner.data.batch import Batch
from stackner.embeddings.transformer import _window_starts

transformers = pytest.importorskip("transformers")
WORDS = "Mira Holt left the harbour , Zoë .".split()


def reference(folder, task, text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
    inputs = tokenizer(text, is_split_into_words=isinstance(text, list), return_tensors="pt")
    model = getattr(transformers, f"AutoModelFor{task}Classification").from_pretrained(folder)
    return model(**inputs).logits[0].softmax(-1).detach().numpy(), inputs.word_ids()


@pytest.mark.parametrize("converted", [False, True])
def test_hub_classifiers_give_their_own_probabilities(tiny_transformer, converted, tmp_path):
    for task, text in [("Token", WORDS), ("Sequence", "Mira didn't like the harbour.")]:
        folder = tiny_transformer / f"For{task}Classification"
        expected, owners = reference(folder, task, text)
        if task == "Token":
            expected = expected[[owners.index(word) for word in range(len(WORDS))]]
        model = Classifier.load(folder)
        if converted:
            model.save(tmp_path / task)
            model = Classifier.load(tmp_path / task)
        found, _ = model.predictions([Sentence(text), Sentence("Oslo")])
        assert found.distributions == pytest.approx(np.atleast_2d(expected), abs=1e-5)


def test_every_piece_has_a_window_with_a_margin():
    for total in range(1, 200):
        pieces = np.arange(total)
        starts = _window_starts(pieces, total, 32)
        assert (starts <= np.maximum(pieces - 3, 0)).all() and starts.min() == 0
        assert (starts + 32 > np.minimum(pieces + 3, total - 1)).all()


def test_long_and_odd_input_is_never_cut(tiny_transformer):
    embeddings = TransformerWordEmbeddings(tiny_transformer / "Model", fine_tune=False)
    words = [*WORDS * 40, "\u200b", "[SEP]", "</s>", "x" * 500, "the"]
    rows, changed = (embeddings(Batch([Sentence([*words, last])])) for last in ("the", "a"))
    assert len(rows) == len(words) + 1 and rows.isfinite().all()
    assert not torch.equal(rows[-2], changed[-2])


def test_context_is_the_document(tiny_transformer):
    embeddings = TransformerWordEmbeddings(tiny_transformer / "Model", use_context=True).eval()
    second = Document("Mira left. She sang.").sentences[1]
    whole = embeddings(Batch([Sentence("Mira left. She sang.")]))
    torch.testing.assert_close(embeddings(Batch([second])), whole[3:])


def test_fine_tuning_learns(tiny_transformer, corpus, tmp_path):
    embeddings = TransformerWordEmbeddings(tiny_transformer / "Model")
    tagger = SequenceTagger(
        embeddings, corpus.make_label_dictionary("ner"), "ner", use_rnn=False, locked_dropout=0.0
    )
    before = embeddings.encoder.network.get_input_embeddings().weight.clone()
    result = ModelTrainer(tagger, Corpus(corpus.train, [], [])).fine_tune(tmp_path, 0.01, 16)
    assert result["train_loss_history"][-1] < result["train_loss_history"][0] * 0.7
    assert not torch.equal(before, embeddings.encoder.network.get_input_embeddings().weight)


def test_a_models_own_code_is_never_run(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer / "ForTokenClassification", tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    settings = json.loads((folder / "config.json").read_text())
    settings["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForTokenClassification": "own.M"}
    (folder / "config.json").write_text(json.dumps(settings))
    Classifier.load(folder)
    assert not (tmp_path / "ran").exists()


def test_errors_name_the_remedy(tiny_transformer, monkeypatch):
    with pytest.raises(ModelError, match="gives no labels"):
        Classifier.load(tiny_transformer / "Model")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MissingExtraError, match=r"\[transformers\]"):
        TransformerWordEmbeddings(tiny_transformer / "Model")
