"""Programs of the kinds that Flair's tutorials teach, with `stackner` in their imports.

The published models and corpora that they name are tiny stand-ins, placed in the cache.
"""

import gzip
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from conftest import SAMPLES

import stackner
from stackner.data import Corpus, Dictionary, Sentence
from stackner.embeddings import (
    CharacterEmbeddings,
    DocumentPoolEmbeddings,
    DocumentRNNEmbeddings,
    FlairEmbeddings,
    OneHotEmbeddings,
    StackedEmbeddings,
    TransformerDocumentEmbeddings,
    TransformerWordEmbeddings,
    WordEmbeddings,
)
from stackner.models import LanguageModel, SequenceTagger, TextClassifier
from stackner.nn import Classifier
from stackner.trainers import ModelTrainer
from stackner.trainers.language_model_trainer import LanguageModelTrainer, TextCorpus

FLAIR = Path(__file__).parent / "flair" / "0.4.2"
one_transformer = pytest.mark.parametrize("tiny_transformer", ["Roberta"], indirect=True)


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    def place(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STACKNER_CACHE", str(tmp_path))
    monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path))
    glove = "glove-wiki-gigaword-100"
    place(f"{glove}/{glove}.gz", gzip.compress(b"the 1 0 0\nrain 0 1 0\nin 0 0 1\n"))
    for direction in ("forward", "backward"):
        for name in (f"news-{direction}-0.4.1.pt", f"lm-jw300-{direction}-v0.1.pt"):
            place(name, (FLAIR / f"lm-{direction}.pt").read_bytes())
    for split, conll in [("train", "train"), ("dev", "testa"), ("test", "testb")]:
        rows = map(str.split, (SAMPLES / "ner" / f"{split}.txt").read_text("utf-8").splitlines())
        lines = [f"{row[0]} NN O {row[1]}\n" if row else "\n" for row in rows]
        place(f"datasets/conll_03/eng.{conll}", "".join(lines).encode())
        for name in ("ud_english/en_ewt", "ud_german/de_gsd"):
            treebank = (SAMPLES / "parts-of-speech.conllu").read_bytes()
            place(f"datasets/{name}-ud-{split}.conllu", treebank)
    questions = b"LOC:city Where is Bergen ?\nHUM:ind Who sang last ?\n" * 10
    for name in ("train_5500.label", "TREC_10.label"):
        place(f"datasets/trec_6/{name}", questions)


def test_sentences_and_labels():
    sentence = Sentence("The kettle is copper.")
    sentence[3].add_label("material", "metal")
    sentence.add_label("mood", "CALM")
    assert str(sentence.get_token(4)) == str(sentence[3]) == 'Token[3]: "copper" → metal (1.0000)'
    assert [label.data_point.text for label in sentence.get_labels("material")] == ["copper"]
    assert [label.value for label in sentence.get_labels(label_type="mood")] == ["CALM"]
    sentence[1:3].add_label(typename="phrase", value="MIDDLE")
    assert [span.text for span in sentence.get_spans(label_type="phrase")] == ["kettle is"]


def test_tagging_a_text_with_several_models():
    from stackner.splitter import SegtokSentenceSplitter
    from stackner.visual.ner_html import render_ner_html

    sentences = SegtokSentenceSplitter().split("Angela Merkel flew to Paris. It was wonderful.")
    for name in ("ner", "upos", "sentiment"):
        Classifier.load(name).predict(sentences, mini_batch_size=32, embedding_storage_mode="none")
    first, second = sentences
    assert [span.get_label("ner").value for span in first.get_spans("ner")] == ["PER", "LOC"]
    assert first[2].get_label("upos").value == "VERB"
    assert second.get_label("sentiment").value == "POSITIVE"
    assert first.to_dict(tag_type="ner")["entities"][1]["text"] == "Paris"
    assert "Angela Merkel" in render_ner_html(sentences)


def test_tagging_with_patterns():
    from stackner.models import RegexpTagger

    sentence = Sentence("She paid 40 crowns.")
    RegexpTagger([(r"\d+ crowns", "PRICE")]).predict(sentence)
    assert [span.text for span in sentence.get_spans("PRICE")] == ["40 crowns"]


def test_word_and_document_embeddings():
    glove, sentence = WordEmbeddings("glove"), Sentence("The rain stopped .")
    forward = FlairEmbeddings("news-forward", chars_per_chunk=128)
    stack = StackedEmbeddings([glove, forward, CharacterEmbeddings()])
    stack.embed(sentence)
    assert sentence[1].embedding[:3].tolist() == [0, 1, 0]
    assert len(sentence[0].embedding) == stack.embedding_length == 3 + 16 + 50
    sentence.clear_embeddings()
    DocumentPoolEmbeddings([glove], pooling="max").embed(sentence)
    assert sentence.embedding.tolist() == [1, 1, 0]
    sentence.clear_embeddings()
    DocumentRNNEmbeddings([glove], rnn_type="LSTM").embed(sentence)
    assert sentence.get_embedding().shape == (128,)
    tags = OneHotEmbeddings.from_corpus(stackner.datasets.UD_ENGLISH(), field="upos")
    assert "NOUN" in tags.vocab_dictionary.get_items()


@one_transformer
def test_transformer_embeddings(tiny_transformer):
    name, sentence = str(tiny_transformer / "Model"), Sentence("The rain stopped .")
    for options, length in [
        ({"layers": "-1,-2", "layer_mean": False}, 32),
        ({"layers": "all", "layer_mean": True, "allow_long_sentences": True}, 16),
        ({"subtoken_pooling": "first_last", "use_context": 64}, 32),
    ]:
        TransformerWordEmbeddings(name, **options).embed(sentence)
        assert sentence[0].embedding.size() == (length,)
        sentence.clear_embeddings()
    TransformerDocumentEmbeddings(name, layers="-1", fine_tune=False).embed(sentence)
    assert sentence.embedding.size() == (16,)


def test_corpora_of_ones_own():
    from stackner.datasets import ClassificationCorpus, ColumnCorpus, CSVClassificationCorpus

    for split in ("train", "dev", "test"):
        for folder, name, content in [
            ("columns", f"{split}.txt", "Ida N B-PER\nBerg N I-PER\nsang V O\n"),
            ("lines", f"{split}.txt", "__label__music __label__news Ida sang.\n"),
            ("table", f"{split}.csv", "id\ttopic\tsub\ttext\n1\tmusic\tjazz\tIda sang.\n"),
        ]:
            Path(folder).mkdir(exist_ok=True)
            Path(folder, name).write_text(content)
    corpus: Corpus = ColumnCorpus(
        "columns", {0: "text", 1: "pos", 2: "ner"}, train_file="train.txt", in_memory=False
    )
    assert corpus.train[0].to_tagged_string("ner").endswith('["Ida Berg"/PER]')
    corpus = ClassificationCorpus("lines", label_type="topic")
    assert set(corpus.make_label_dictionary("topic").get_items()) == {"music", "news"}
    columns = {3: "text", 1: "label_topic", 2: "label_subtopic"}
    corpus = CSVClassificationCorpus("table", columns, "topic", skip_header=True, delimiter="\t")
    assert {label.value for label in corpus.dev[0].get_labels("topic")} == {"music", "jazz"}


def test_training_on_stacked_embeddings():
    from stackner.datasets import CONLL_03

    stackner.set_seed(1)
    corpus = CONLL_03().downsample(0.9)
    parts = [WordEmbeddings("glove"), *map(FlairEmbeddings, ["news-forward", "news-backward"])]
    tagger = SequenceTagger(
        hidden_size=16,
        embeddings=StackedEmbeddings(embeddings=parts),
        tag_dictionary=corpus.make_label_dictionary(label_type="ner", add_unk=False),
        tag_type="ner",
        use_crf=True,
    )
    result = ModelTrainer(tagger, corpus).train(
        "taggers/names",
        learning_rate=0.1,
        mini_batch_size=8,
        max_epochs=3,
        embeddings_storage_mode="cpu",
        monitor_test=True,
        write_weights=True,
    )
    assert result["train_loss_history"][-1] < result["train_loss_history"][0]
    loaded = SequenceTagger.load("taggers/names/final-model.pt")
    scored = loaded.evaluate(corpus.test, gold_label_type="ner", mini_batch_size=4)
    assert scored.main_score == result["test_score"] and "precision" in scored.detailed_results


def test_training_on_two_languages():
    from stackner.data import MultiCorpus
    from stackner.datasets import UD_ENGLISH, UD_GERMAN

    corpus = MultiCorpus([UD_ENGLISH(), UD_GERMAN()]).downsample(0.5)
    stack = StackedEmbeddings([FlairEmbeddings("multi-forward"), FlairEmbeddings("multi-backward")])
    tags = corpus.make_label_dictionary(label_type="upos")
    tagger = SequenceTagger(hidden_size=16, embeddings=stack, tag_dictionary=tags, tag_type="upos")
    ModelTrainer(tagger, corpus).train("taggers/upos", learning_rate=0.1, max_epochs=5)
    sentence = Sentence("Ida sang")
    Classifier.load("taggers/upos/best-model.pt").predict(sentence)
    assert len(sentence.get_labels("upos")) == 2


@one_transformer
def test_fine_tuning(tiny_transformer):
    from stackner.datasets import CONLL_03, TREC_6

    name, corpus = str(tiny_transformer / "Model"), CONLL_03()
    embeddings = TransformerWordEmbeddings(
        model=name, layers="-1", subtoken_pooling="first", fine_tune=True, use_context=True
    )
    tagger = SequenceTagger(
        hidden_size=256,
        embeddings=embeddings,
        tag_dictionary=corpus.make_label_dictionary(label_type="ner"),
        tag_type="ner",
        use_crf=False,
        use_rnn=False,
        reproject_embeddings=False,
    )
    losses = ModelTrainer(tagger, corpus).fine_tune(
        "taggers/tuned",
        learning_rate=5e-3,
        mini_batch_size=4,
        mini_batch_chunk_size=2,
        max_epochs=2,
    )["dev_loss_history"]
    assert losses[1] < losses[0]

    corpus = TREC_6()
    classifier = TextClassifier(
        TransformerDocumentEmbeddings(name, fine_tune=True),
        label_dictionary=corpus.make_label_dictionary(label_type="question_class"),
        label_type="question_class",
    )
    ModelTrainer(classifier, corpus).fine_tune("questions", learning_rate=0.01, mini_batch_size=4)
    loaded, sentence = TextClassifier.load("questions/final-model.pt"), Sentence("Who sang last ?")
    loaded.predict(sentence)
    loaded.document_embeddings.embed(sentence)
    assert sentence.labels[0].value == "HUM" and sentence.embedding.shape == (16,)


def test_language_models_new_and_trained_further():
    Path("text/train").mkdir(parents=True)
    for name in ("train/split_1", "valid.txt", "test.txt"):
        shutil.copy(SAMPLES / "text.txt", Path("text", name))
    letters = Dictionary()
    for letter in (SAMPLES / "text.txt").read_text("utf-8"):
        letters.add_item(letter)
    mappings = {"idx2item": letters.idx2item, "item2idx": letters.item2idx}
    Path("letters").write_bytes(pickle.dumps(mappings))

    new = LanguageModel(Dictionary.load_from_file("letters"), True, hidden_size=16, nlayers=1)
    for model in (new, FlairEmbeddings("news-forward", has_decoder=True).lm):
        before = model.rnn.weight_hh_l0.clone()
        corpus = TextCorpus(Path("text"), model.dictionary, True, character_level=True)
        LanguageModelTrainer(model, corpus).train(
            "lm",
            sequence_length=10,
            mini_batch_size=10,
            learning_rate=20,
            max_epochs=1,
            patience=10,
        )
        trained = FlairEmbeddings("lm/best-lm.pt")
        assert not torch.equal(trained.lm.rnn.weight_hh_l0, before)
        assert trained.embed(Sentence("Ida sang"))[0][1].embedding.shape == (16,)
    assert LanguageModel.load_language_model("lm/best-lm.pt").generate_text()[0]


def test_what_is_missing_is_refused_with_the_alternative():
    from stackner.datasets import NER_GERMAN_GERMEVAL
    from stackner.embeddings import BytePairEmbeddings
    from stackner.models import TARSTagger

    for use, alternative in [
        (lambda: TARSTagger.load("tars-ner"), "no TARSTagger.*Rules"),
        (lambda: BytePairEmbeddings("en"), "SubwordEmbeddings"),
        (NER_GERMAN_GERMEVAL, "ColumnCorpus"),
        (lambda: Classifier.load("relations"), "keep Flair"),
    ]:
        with pytest.raises(stackner.StacknerError, match=alternative):
            use()
    assert not hasattr(stackner.models, "NoSuchTagger")
