import builders
import numpy as np
import pytest
import torch
from builders import language_model, random_sentences

from stackner import (
    FlairEmbeddings,
    OneHotEmbeddings,
    Sentence,
    StackedEmbeddings,
    TokenEmbeddings,
    WordEmbeddings,
)
from stackner.batch import Batch
from stackner.embeddings.word import WordTable
from stackner.store import load_model, save_model
from stackner.trainers.vector_cache import VectorCache


class WordLength(TokenEmbeddings):
    """As a user would write one."""

    def __init__(self, scale=1.0):
        super().__init__()
        self.scale = scale
        self.embedding_length = 1

    def forward(self, batch):
        return torch.tensor([[len(word) * self.scale] for word in batch.words])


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
    "custom": lambda: WordLength(scale=0.5),
}


@pytest.mark.parametrize("kind", KINDS)
class TestContract:
    @pytest.fixture(autouse=True)
    def build(self, kind):
        self.embeddings = KINDS[kind]().eval()
        self.sentences = random_sentences(20)
        self.rows = self.embeddings(Batch(self.sentences)).detach()

    def test_width(self):
        assert self.rows.shape == (sum(map(len, self.sentences)), self.embeddings.embedding_length)

    def test_alone_equals_batched(self):
        for sentence in [*self.sentences, Sentence("")]:
            self.embeddings.embed(sentence)
        alone = [token.embedding for sentence in self.sentences for token in sentence]
        torch.testing.assert_close(torch.stack(alone), self.rows, atol=1e-5, rtol=0)

    @pytest.mark.parametrize("budget", [0, 1 << 30])
    def test_cached_equals_fresh(self, budget, monkeypatch):
        monkeypatch.setattr("stackner.trainers.vector_cache._MEMORY_BUDGET_BYTES", budget)
        batch, cached = VectorCache(self.embeddings, self.sentences, torch.device("cpu"))(
            [7, 2, 19]
        )
        torch.testing.assert_close(cached, self.embeddings(batch), atol=1e-3, rtol=1e-3)

    def test_tuned_equals_plain(self):
        tuned = self.embeddings.tuned("float32")(Batch(self.sentences))
        torch.testing.assert_close(tuned, self.rows, atol=5e-5, rtol=0)

    def test_save_and_load(self, tmp_path):
        save_model(tmp_path / "file", self.embeddings, {})
        loaded = load_model(tmp_path / "file")
        assert torch.equal(loaded(Batch(self.sentences)), self.rows)
        assert loaded.is_frozen == self.embeddings.is_frozen

    def test_frozen_means_no_gradients_and_no_dropout(self):
        rows = self.embeddings.train()(Batch(self.sentences))
        assert rows.requires_grad == self.embeddings.training == (not self.embeddings.is_frozen)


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


def test_one_hot_from_corpus(corpus):
    vocabulary = OneHotEmbeddings.from_corpus(corpus, min_freq=3).vocab_dictionary
    words = [word for sentence in corpus.train for word in sentence.words]
    assert set(vocabulary) == {"<unk>", *(word for word in words if words.count(word) >= 3)}
