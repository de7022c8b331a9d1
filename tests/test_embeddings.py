import json
import pickle
import random

import builders
import numpy as np
import pytest
import torch
from builders import language_model, random_sentences

from stackner import (
    CharacterEmbeddings,
    Document,
    DocumentPoolEmbeddings,
    DocumentRNNEmbeddings,
    ELMoEmbeddings,
    FlairEmbeddings,
    OneHotEmbeddings,
    PooledFlairEmbeddings,
    Sentence,
    StackedEmbeddings,
    TokenEmbeddings,
    TransformerDocumentEmbeddings,
    TransformerWordEmbeddings,
    WordEmbeddings,
)
from stackner.data.batch import Batch
from stackner.data.context import link_sentences
from stackner.embeddings.word import WordTable
from stackner.runtime.words import Vocabulary
from stackner.storage.store import model_of, read_model, save_model
from stackner.trainers.vector_cache import VectorCache


class WordLength(TokenEmbeddings):
    """As a user would write one."""

    def __init__(self, scale=1.0):
        super().__init__()
        self.scale = scale
        self.embedding_length = 1

    def forward(self, batch):
        return torch.tensor([[len(word) * self.scale] for word in batch.words])


ELMO_OPTIONS = {
    "lstm": {
        "cell_clip": 3,
        "proj_clip": 3,
        "use_skip_connections": True,
        "n_layers": 2,
        "projection_dim": 4,
        "dim": 8,
    },
    "char_cnn": {
        "embedding": {"dim": 4},
        "filters": [[1, 4], [3, 8]],
        "n_highway": 1,
        "max_characters_per_token": 50,
        "activation": "relu",
    },
}
TRANSFORMER_KINDS = {
    "first": TransformerWordEmbeddings,
    "frozen, in context": lambda path: TransformerWordEmbeddings(path, "all", "mean", False, True),
    "joined": lambda path: TransformerWordEmbeddings(path, "-1,1", "first_last", layer_mean=False),
    "document": TransformerDocumentEmbeddings,
}
KINDS = {
    "word": builders.word_embeddings,
    "word, trained": lambda: builders.word_embeddings(fine_tune=True),
    "word, 8 bits": lambda: WordEmbeddings(WordTable.of(["Mira", "a"], np.eye(2), step=0.1)),
    "forward": lambda: FlairEmbeddings(language_model()),
    "backward": lambda: FlairEmbeddings(language_model(False, nlayers=2, nout=5)),
    "forward, trained": lambda: FlairEmbeddings(language_model(), fine_tune=True),
    "bundled": lambda: FlairEmbeddings("news-backward-small"),
    "one-hot": builders.one_hot,
    "stacked": builders.stack,
    "one model twice": lambda: StackedEmbeddings([FlairEmbeddings(language_model())] * 2),
    "characters": CharacterEmbeddings,
    "pooled": lambda: PooledFlairEmbeddings(language_model(), "mean"),
    "elmo": lambda: ELMoEmbeddings(ELMO_OPTIONS, None),
    "document, pooled": lambda: DocumentPoolEmbeddings([builders.stack()], "linear", "max"),
    "document, GRU": lambda: DocumentRNNEmbeddings([builders.stack()], 7, bidirectional=True),
    "document, LSTM": lambda: DocumentRNNEmbeddings(
        [builders.one_hot()], 7, 2, rnn_type="LSTM", pooling="mean"
    ),
    "custom": lambda: WordLength(scale=0.5),
}


class Contract:
    def take(self, embeddings):
        self.embeddings = embeddings.eval()
        self.sentences = random_sentences(20)
        link_sentences(self.sentences[1:8])
        self.rows = self.embeddings(Batch(self.sentences)).detach()

    def points(self):
        if isinstance(self.embeddings, TokenEmbeddings):
            return [token for sentence in self.sentences for token in sentence]
        return self.sentences

    def test_width(self):
        assert self.rows.shape == (len(self.points()), self.embeddings.embedding_length)

    def test_alone_equals_batched(self):
        for sentence in [*self.sentences, Sentence("")]:
            self.embeddings.embed(sentence)
        alone = [point.embedding for point in self.points()]
        torch.testing.assert_close(torch.stack(alone), self.rows, atol=1e-5, rtol=0)

    @pytest.mark.parametrize("budget", [0, 1 << 30])
    def test_cached_equals_fresh(self, budget, monkeypatch):
        monkeypatch.setattr("stackner.trainers.vector_cache._MEMORY_BUDGET_BYTES", budget)
        batch, cached = VectorCache(self.embeddings, self.sentences, torch.device("cpu"))(
            [7, 2, 19]
        )
        torch.testing.assert_close(
            self.embeddings.combine(cached, batch), self.embeddings(batch), atol=1e-3, rtol=1e-3
        )

    def test_tuned_equals_plain(self):
        with torch.no_grad():
            tuned = self.embeddings.tuned("float32")(Batch(self.sentences))
        torch.testing.assert_close(tuned, self.rows, atol=5e-5, rtol=0)

    def test_save_and_load(self, tmp_path):
        save_model(tmp_path / "file", self.embeddings, {})
        loaded = model_of(*read_model(tmp_path / "file"), "file")
        torch.testing.assert_close(loaded(Batch(self.sentences)), self.rows, atol=1e-6, rtol=0)
        assert loaded.is_frozen == self.embeddings.is_frozen

    def test_frozen_means_no_gradients_and_no_dropout(self):
        rows = self.embeddings.train()(Batch(self.sentences))
        assert rows.requires_grad == self.embeddings.training == (not self.embeddings.is_frozen)


class TestContract(Contract):
    @pytest.fixture(autouse=True, params=KINDS)
    def build(self, request):
        self.take(KINDS[request.param]())


class TestTransformerContract(Contract):
    @pytest.fixture(autouse=True, params=TRANSFORMER_KINDS)
    def build(self, request, tiny_transformer):
        self.take(TRANSFORMER_KINDS[request.param](tiny_transformer / "Model"))


@pytest.mark.parametrize(
    ("forward", "read"),
    [
        (True, ["\nMira ", "\nMira left ", "\nMira left . "]),
        (False, ["\n. tfel ariM ", "\n. tfel ", "\n. "]),
    ],
)
def test_a_word_is_the_state_just_beyond_it(forward, read):
    model, sentence = language_model(forward), Sentence("Mira   left.")
    FlairEmbeddings(model).embed(sentence)
    for token, text in zip(sentence, read, strict=True):
        indices = torch.tensor([model.dictionary.get_idx_for_item(letter) for letter in text])
        torch.testing.assert_close(token.embedding, model.rnn(model.encoder(indices))[0][-1])
    assert model.encoder.weight.requires_grad  # the caller's model can still be trained


def test_vectors_accumulate_until_cleared():
    first, second = FlairEmbeddings(language_model()), FlairEmbeddings(language_model())
    sentence = Sentence("Oslo")
    for embeddings in (first, second, first):
        embeddings.embed(sentence)
    assert not torch.equal(*sentence[0].embedding.split(18))
    sentence.clear_embeddings()
    assert len(sentence[0].embedding) == 0


def test_word_lookup_order():
    table = WordTable.of(["Oslo", "oslo", "a##", "b00"], np.arange(1.0, 5)[:, None])
    assert table(["Oslo", "OSLO", "A42", "b17", "Bergen"]).flatten().tolist() == [1, 2, 3, 4, 0]


def test_a_vocabulary_answers_as_a_dict_would():
    rng = random.Random(0)
    words, asked = (
        ["".join(rng.choices("abABß", k=rng.randint(1, 6))) for _ in range(3000)] for _ in range(2)
    )
    rows = {word: row for row, word in reversed(list(enumerate(words)))}
    usual = {word.lower(): word for word in reversed(words)}
    vocabulary = pickle.loads(pickle.dumps(Vocabulary(words, False)))
    expected = [rows.get(word, rows.get(word.lower(), len(words))) for word in asked]
    assert vocabulary.rows_of(asked).tolist() == expected
    assert [*map(vocabulary.usual_spelling, asked)] == [usual.get(w.lower(), w) for w in asked]


def test_words_that_python_stores_as_the_same_bytes_are_told_apart():
    vocabulary = Vocabulary(["\u3148", "H1"], False)
    assert vocabulary.rows_of(["H1", "\u3148", "H2", "\u3248"]).tolist() == [1, 0, 2, 2]
    assert vocabulary.row_of("H1") == 1


def test_one_hot_from_corpus(corpus):
    vocabulary = OneHotEmbeddings.from_corpus(corpus, min_freq=3).vocab_dictionary
    words = [word for sentence in corpus.train for word in sentence.words]
    assert set(vocabulary) == {"<unk>", *(word for word in words if words.count(word) >= 3)}


def test_capitalised_words_are_lowered_but_not_capitals():
    table = WordTable.of(["Oslo", "oslo", "USA", "usa"], np.arange(4.0)[:, None])
    rows = WordEmbeddings(table, lower_capitalized=True)(Batch([Sentence("Oslo USA")]))
    assert rows.flatten().tolist() == [1, 2]


def test_the_pool_is_of_one_document_so_far():
    pooled = PooledFlairEmbeddings(language_model())
    first, second = Document("Oslo is cold. We left Oslo.").sentences
    stranger = Sentence("We left Oslo.")
    pooled.embed([stranger, second, first])
    own, pool = second[2].embedding.split(18)
    torch.testing.assert_close(pool, torch.minimum(own, first[0].embedding[:18]))
    for token in (first[0], stranger[2]):
        assert torch.equal(*token.embedding.split(18))


def test_elmo_gives_the_published_vectors(shared_data):
    h5py, folder = pytest.importorskip("h5py"), shared_data / "elmo"
    elmo = ELMoEmbeddings(folder / "options.json", folder / "lm_weights.hdf5", "top")
    for index, texts in enumerate(json.loads((folder / "sentences.json").read_text())):
        with h5py.File(folder / f"lm_embeddings_{index}.hdf5") as file:
            expected = torch.tensor(np.hstack(file["0"][:]))
        rows = elmo(Batch([Sentence(texts[0].split())]))
        torch.testing.assert_close(rows, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("text", "rows"),
    [("us in oslo", [0, 1, 2]), ("US IN OSLO", [0, 1, 2]), ("US in oslo", [3, 1, 4])],
)
def test_only_a_sentence_in_one_case_takes_the_usual_spellings(text, rows):
    table = WordTable.of(["us", "in", "Oslo", "US", "oslo", "IN"], np.eye(6))
    assert (
        WordEmbeddings(table, restore_case=True)(Batch([Sentence(text)])).argmax(1).tolist() == rows
    )
