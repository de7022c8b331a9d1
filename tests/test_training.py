from pathlib import Path

import builders
import numpy as np
import pytest
import torch
from conftest import SAMPLES

from stackner import (
    Corpus,
    CorpusError,
    Dictionary,
    FlairEmbeddings,
    LanguageModel,
    LanguageModelTrainer,
    ModelTrainer,
    OneHotEmbeddings,
    Sentence,
    SequenceTagger,
    TextCorpus,
)
from stackner.data.batch import Batch
from stackner.runtime import characters
from stackner.trainers import run_folder
from stackner.trainers.baseline import memorised_labels
from stackner.trainers.run_folder import RunFolder


def test_a_stack_learns_and_the_best_model_is_saved(corpus, tmp_path):
    tagger = builders.tagger(FlairEmbeddings("news-forward-small"), hidden_size=32)
    result = ModelTrainer(tagger, corpus).train(tmp_path, max_epochs=30)
    saved = SequenceTagger.load(tmp_path / "final-model.pt", precision="float32")
    assert saved.evaluate(corpus.train, "ner").main_score > 0.7
    assert saved.evaluate(corpus.dev, "ner").main_score == pytest.approx(
        max(result["dev_score_history"])
    )
    assert (
        result["test_score"]
        == SequenceTagger.load(tmp_path).evaluate(corpus.test, "ner").main_score
    )
    assert "Epoch 1:" in (tmp_path / "training.log").read_text()


@pytest.mark.parametrize("is_hand_made", [False, True])
def test_token_labels_with_flairs_learning_rate(tmp_path, is_hand_made):
    sentences = builders.random_sentences(60)
    for token in (token for sentence in sentences for token in sentence):
        token.add_label("case", "UPPER" if token.text.istitle() else "LOWER")
    corpus = Corpus(sentences)
    tagger = SequenceTagger(
        OneHotEmbeddings.from_corpus(corpus),
        Dictionary(items=["UPPER", "LOWER"])
        if is_hand_made
        else corpus.make_label_dictionary("case"),
        "case",
        use_rnn=False,
        use_crf=False,
    )
    assert ModelTrainer(tagger, corpus).train(tmp_path, 0.1, max_epochs=15)["test_score"] == 1
    tagger.predict(sentence := Sentence("Mira left"))
    assert [token.tag for token in sentence] == ["UPPER", "LOWER"] and not sentence.get_spans()
    assert "SGD" in (tmp_path / "training.log").read_text()


def train_tagger(corpus, folder, **options):
    model = builders.tagger()
    ModelTrainer(model, corpus).train(folder, max_epochs=4, **options)
    return model


def train_language_model(_, folder, **options):
    model = builders.language_model(forward=False)
    text = TextCorpus(SAMPLES / "text.txt", model.dictionary, forward=False)
    LanguageModelTrainer(model, text).train(folder, 20, 8, max_epochs=4, **options)
    return model


def distil_tagger(corpus, folder, **options):
    model, texts = builders.tagger(), builders.random_sentences(40)
    trainer = ModelTrainer(model, corpus)
    trainer.distill(
        folder, builders.opinionated_tagger(), texts, max_epochs=4, augment=True, **options
    )
    return model


@pytest.mark.parametrize("train", [train_tagger, distil_tagger, train_language_model])
def test_a_killed_run_resumes_to_the_same_weights(train, corpus, tmp_path, monkeypatch):
    torch.manual_seed(0)
    unbroken = train(corpus, tmp_path / "unbroken")
    write = RunFolder.checkpoint

    def die_at_the_third(folder, description, tensors, is_last):
        if len(description["progress"]["history"]) == 3:
            raise KeyboardInterrupt
        write(folder, description, tensors, is_last)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "checkpoint", die_at_the_third)
        torch.manual_seed(0)
        train(corpus, tmp_path / "broken")
    torch.manual_seed(0)
    resumed = train(corpus, tmp_path / "broken", resume=True)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)


def test_early_stopping(corpus, tmp_path):
    result = ModelTrainer(builders.tagger(), corpus).train(tmp_path, learning_rate=0, patience=2)
    assert len(result["dev_loss_history"]) == 3


def test_frozen_embeddings_are_computed_once(corpus, tmp_path, monkeypatch):
    seen = []

    def read(batch, *way):
        seen.extend(batch.sentences)
        return characters.read_sentences(batch, *way)

    for module in ("embeddings.flair", "runtime.embeddings"):
        monkeypatch.setattr(f"stackner.{module}.read_sentences", read)
    tagger = builders.tagger(FlairEmbeddings(builders.language_model()))
    ModelTrainer(tagger, Corpus(corpus.train, [], [])).train(tmp_path, max_epochs=3)
    assert len(seen) == len(corpus.train)


def test_bfloat16_training(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("stackner.trainers.fit.has_bfloat16", lambda device: True)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # torch's own kernels emulate it
    tagger = builders.tagger(FlairEmbeddings(builders.language_model(), fine_tune=True))
    losses = ModelTrainer(tagger, corpus).train(tmp_path, max_epochs=3)["dev_loss_history"]
    assert losses[-1] < losses[0]
    assert train_language_model(corpus, tmp_path).facts.valid_perplexity < 100


def test_odd_data_is_reported(corpus, tmp_path, caplog):
    corpus.dev[0][2:3].add_label("ner", "VERB")
    corpus.train[4][2:3].add_label("ner", "LOC")  # inside "Bank of Arden"
    train_tagger(corpus, tmp_path)
    assert "missed: VERB" in caplog.text and "1 spans overlap" in caplog.text
    corpus.dev = [Sentence("It rained.")]
    train_tagger(corpus, tmp_path)
    assert "Dev has no 'ner' labels" in caplog.text
    assert "Epoch 4" in (tmp_path / "training.log").read_text()
    with pytest.raises(CorpusError, match="LOC, ORG.*add_labels"):
        ModelTrainer(builders.tagger(types=["PER"]), corpus).train(tmp_path)
    assert (tmp_path / "model.safetensors").exists()


def test_text_corpus_layouts(tmp_path):
    import gzip

    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "a.txt").write_bytes("\ufeffOne\r\ntwo".encode())
    (tmp_path / "train" / "b.gz").write_bytes(gzip.compress("Zoe\u0308 北\n".encode()))
    (tmp_path / "valid.txt").write_text("x" * 100)
    characters = Dictionary.load("chars")
    text = TextCorpus(tmp_path, characters, forward=False)
    assert "".join(map(characters.get_item_for_index, text.train[::-1])) == "One\ntwo\nZoë <unk>\n"
    model = builders.language_model(forward=False)
    result = LanguageModelTrainer(model, text).train(tmp_path / "out", mini_batch_size=100)
    assert result["valid_perplexity"] > 1
    assert LanguageModel.load(tmp_path / "out").calculate_perplexity(
        "a"
    ) == model.calculate_perplexity("a")
    with pytest.raises(ValueError, match="forward=True"):
        LanguageModelTrainer(builders.language_model(), text)


@pytest.mark.parametrize("forward", [True, False])
def test_generated_text_continues_what_was_learnt(forward, tmp_path):
    (tmp_path / "text").write_text("abcde\n" * 400)
    model = builders.language_model(forward)
    LanguageModelTrainer(model, TextCorpus(tmp_path / "text", model.dictionary, forward)).train(
        tmp_path, 12, 4
    )
    assert model.generate_text("a" if forward else "e", 4, temperature=0.01)[0] == "abcde"


@pytest.mark.parametrize("use_crf", [True, False])
@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize("rnn_type", ["RNN", "GRU", "LSTM", "Transformer"])
def test_every_encoder_learns_and_reloads(rnn_type, bidirectional, use_crf, corpus, tmp_path):
    options = {"rnn_type": rnn_type, "bidirectional": bidirectional, "use_crf": use_crf}
    words = OneHotEmbeddings.from_corpus(corpus, min_freq=1, embedding_length=16)
    tagger = builders.tagger(words, hidden_size=16, locked_dropout=0.0, **options)
    ModelTrainer(tagger, Corpus(corpus.train, [], [])).train(tmp_path, 0.02, 8, max_epochs=20)
    loaded = SequenceTagger.load(tmp_path)
    assert loaded.evaluate(corpus.train, "ner").main_score > 0.7
    sentences = [*corpus.dev, Sentence(["Oslo", "is"] * 700)]
    with torch.no_grad():
        alone = torch.cat([tagger(Batch([sentence])) for sentence in sentences])
    together = np.vstack([found.emissions for found in loaded.predictions(sentences)])
    assert together == pytest.approx(alone.numpy(), abs=2e-3)


def test_a_large_checkpoint_waits_but_the_last_is_written(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "_LARGE_CHECKPOINT_BYTES", 0)
    monkeypatch.setattr(run_folder, "_CHECKPOINT_BYTES_PER_SECOND", 0)
    epochs = []
    monkeypatch.setattr(
        run_folder, "write_file", lambda _, kind, run, tensors: epochs.append(run["progress"])
    )
    ModelTrainer(builders.tagger(), corpus).train(tmp_path, max_epochs=3)
    assert [len(progress["history"]) for progress in epochs] == [3]


def test_a_full_disk_leaves_the_last_checkpoint_whole(corpus, tmp_path, monkeypatch):
    train_tagger(corpus, tmp_path)
    before = {file.name: file.read_bytes() for file in tmp_path.glob("*.safetensors*")}

    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    torch.manual_seed(0)
    with pytest.raises(OSError, match="No space"):
        ModelTrainer(builders.tagger(), corpus).train(tmp_path, max_epochs=6, resume=True)
    assert {file.name: file.read_bytes() for file in tmp_path.glob("*.safetensors*")} == before


def test_the_baseline_memorises_the_commonest_tag():
    train = [Sentence("Arden Arden Arden rose")]
    for index, kind in enumerate(["LOC", "ORG", "LOC"]):
        train[0][index : index + 1].add_label("ner", kind)
    train.append(Sentence("it is all so"))
    found = memorised_labels(builders.tagger(), train, [Sentence("Oslo rose Arden")])
    assert found == [[(2, 3, "LOC")]]


@pytest.mark.parametrize(
    ("kind", "verb", "words", "unseen"),
    [
        ("COUNT", "sold", ("12", "7", "350"), "48"),
        ("DRUG", "took", ("aspirin", "codeine", "morphine"), "insulin"),
    ],
)
def test_a_dozen_sentences_teach_a_new_type_and_the_old_ones_stay(
    kind, verb, words, unseen, tmp_path
):
    sentences = []
    for name in ("Mira", "Jon", "Anna", "Omar"):
        for word in words:
            sentences.append(Sentence(f"{name} {verb} {word} tablets."))
            sentences[-1][2:3].add_label("ner", kind)
    tagger = SequenceTagger.load("ner")
    tagger.add_labels([kind])
    ModelTrainer(tagger, Corpus(sentences, [], [])).fine_tune(tmp_path, max_epochs=3)
    found = SequenceTagger.load(tmp_path).tag(f"Angela Merkel {verb} {unseen} tablets in Oslo.")
    assert [span.tag for span in found.get_spans()] == ["PER", kind, "LOC"]
