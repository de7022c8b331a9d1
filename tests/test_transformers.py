"""Tiny Transformers of several families, with the transformers library as the oracle."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import SAMPLES
from safetensors.torch import load_file, save_file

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
TEXT = "Mira Holt left the harbour, Zoë."
FAMILIES = {
    "ModernBert": {"cls_token_id": 0, "sep_token_id": 2},
    "XLMRoberta": {},
    "GPT2": {"pad_token_id": None},
    "XLNet": {"d_inner": 24, "d_head": 8},
}


def save_tiny(folder, family, task, labels=("I-PER", "O", "B-PER"), **settings):
    """With a byte-level tokenizer that transformers has no class of its own for."""
    from tokenizers import ByteLevelBPETokenizer, processors

    pieces = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>"]
    pieces.train(str(SAMPLES / "text.txt"), 400, show_progress=False, special_tokens=specials)
    frame = {"GPT2": "$A", "XLNet": "$A </s> <s>:2"}.get(family, "<s> $A </s>")
    pieces.post_processor = processors.TemplateProcessing(
        frame, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer,
        model_input_names=[
            "input_ids",
            "attention_mask",
            *["token_type_ids"] * (family == "XLNet"),
        ],
    ).save_pretrained(folder)
    shape = {"vocab_size": 400, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    shape |= {"intermediate_size": 24, "initializer_range": 0.3, "pad_token_id": 1}
    shape |= {"bos_token_id": 0, "eos_token_id": 2, "id2label": dict(enumerate(labels))}
    config = getattr(transformers, f"{family}Config")(**shape | FAMILIES.get(family, {}) | settings)
    getattr(transformers, f"{family}For{task}Classification")(config).save_pretrained(folder)
    return folder


def assert_scores_as_pipeline(model, folder, task):
    sentence = Sentence(TEXT)
    model.predict([sentence, Sentence(TEXT[5:])], return_probabilities_for_all_classes=True)
    if task == "Sequence":
        found = transformers.pipeline("text-classification", str(folder))(TEXT, top_k=None)
        expected = {each["label"]: each["score"] for each in found}
        assert {x.value: x.score for x in sentence.labels} == pytest.approx(expected, abs=1e-5)
        return
    pieces = transformers.pipeline("token-classification", str(folder))(TEXT, ignore_labels=[])
    for token, previous_end in zip(sentence, [0, *(each.end for each in sentence)], strict=False):
        piece = next(piece for piece in pieces if piece["end"] > previous_end)
        best = max(token.get_tags_proba_dist("ner"), key=lambda label: label.score)
        assert (best.value, best.score) == (
            piece["entity"],
            pytest.approx(piece["score"], abs=1e-5),
        )


@pytest.mark.parametrize("task", ["Token", "Sequence"])
def test_hub_classifiers_give_their_own_probabilities(tiny_transformer, task):
    folder = tiny_transformer / f"For{task}Classification"
    assert_scores_as_pipeline(Classifier.load(folder), folder, task)


@pytest.mark.parametrize("task", ["Token", "Sequence"])
@pytest.mark.parametrize("family", FAMILIES)
def test_other_families_also_after_saving(family, task, tmp_path):
    folder = save_tiny(tmp_path / "source", family, task)
    Classifier.load(folder).save(tmp_path / "saved")
    assert_scores_as_pipeline(Classifier.load(tmp_path / "saved"), folder, task)


def test_a_tagger_that_the_first_release_saved_still_reads_words_apart():
    model = Classifier.load(Path(__file__).parent / "hub" / "format-1.safetensors")
    (found,) = model.predictions([Sentence("Mira left, alone.")])
    released = [0.81347, 0.67744, 0.6322, 0.67022, 0.52011]
    assert found.distributions[:, 0] == pytest.approx(released, abs=1e-4)


def test_bare_labels_make_the_spans_of_pipeline(tmp_path):
    folder, text = save_tiny(tmp_path, "Bert", "Token", ["O", "PER", "LOC"]), "a in the of to a the"
    found = transformers.pipeline("ner", str(folder), aggregation_strategy="simple")(text)
    spans = Classifier.load(folder).tag(text).get_spans("ner")
    assert [(span.end, span.tag) for span in spans] == [
        (e["end"], e["entity_group"]) for e in found
    ]
    assert any(len(span) > 1 for span in spans)


def test_embeddings_read_words_with_their_spaces(tmp_path):
    folder = save_tiny(tmp_path, "Bert", "Token")
    inputs = transformers.AutoTokenizer.from_pretrained(folder)("in the town", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0]
    (sentence,) = TransformerWordEmbeddings(folder).embed(Sentence(["in", "the", "town"]))
    torch.testing.assert_close(sentence[1].embedding, states[inputs.char_to_token(3)])


def test_what_cannot_be_reproduced_is_refused_with_its_cause(tmp_path, monkeypatch):
    def refuses(folder, cause):
        with pytest.raises(ModelError, match=cause):
            Classifier.load(folder)

    refuses(save_tiny(tmp_path / "a", "Bert", "Sequence", problem_type="regression"), "regression")
    folder = save_tiny(tmp_path / "b", "ModernBert", "Token")
    with monkeypatch.context() as patch:  # a head that does something after its last layer
        kind = transformers.ModernBertForTokenClassification
        forward = kind.forward

        def squashed(self, **inputs):
            output = forward(self, **inputs)
            return type(output)(logits=output.logits.tanh())

        patch.setattr(kind, "forward", squashed)
        refuses(folder, "cannot reproduce")
    folder = save_tiny(tmp_path / "c", "Bert", "Token")
    weights = load_file(folder / "model.safetensors")
    del weights["classifier.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    refuses(folder, "lacks weights, such as classifier.weight")
    for file in folder.glob("tokenizer*"):
        file.unlink()
    refuses(folder, "no (vocabulary for its|usable) tokenizer")
    (folder / "spm.model").write_bytes(b"")
    refuses(folder, "sentencepiece")
    transformers.ByT5Tokenizer().save_pretrained(folder)
    refuses(folder, "slow tokenizer")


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


def test_the_command_ends_without_reports_of_leaks(tiny_transformer):
    command = ["-m", "stackner", "tag", "Oslo", "-m", tiny_transformer / "ForTokenClassification"]
    ended = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert "Oslo" in ended.stdout and "leak" not in ended.stderr
