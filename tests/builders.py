"""Small random models and sentences for tests."""

import random

import numpy as np
import torch

from stackner import (
    Dictionary,
    FlairEmbeddings,
    LanguageModel,
    OneHotEmbeddings,
    Sentence,
    SequenceTagger,
    StackedEmbeddings,
    WordEmbeddings,
)
from stackner.embeddings.word import WordTable

WORDS = "Mira Holt left Oslo for the Bank of Arden in 1998 . , Zoë 東京 a".split()


def random_sentences(count, seed=0, longest=12):
    rng = random.Random(seed)
    return [Sentence(rng.choices(WORDS, k=rng.randint(1, longest))) for _ in range(count)]


def language_model(forward=True, **options):
    return LanguageModel(Dictionary.load("chars"), forward, 18, embedding_size=7, **options)


def word_embeddings(**options):
    vectors = np.random.default_rng(0).normal(size=(10, 5))
    return WordEmbeddings(WordTable.of(WORDS[:10], vectors), **options)


def one_hot():
    return OneHotEmbeddings(Dictionary(items=WORDS[4:]), embedding_length=6)


def stack():
    models = [FlairEmbeddings(language_model(forward)) for forward in (True, False)]
    return StackedEmbeddings([word_embeddings(), *models, one_hot()])


def tagger(embeddings=None, types=("PER", "LOC", "ORG"), **options):
    options.setdefault("hidden_size", 11)
    return SequenceTagger(embeddings or stack(), Dictionary(items=types), "ner", **options)


def opinionated_tagger(**options):
    """Random, with scores spread widely enough to give varied tags."""
    model = tagger(**options)
    with torch.no_grad():
        model.output.weight.mul_(20)
        for transitions in model.head.parameters():
            transitions.normal_()
    return model


def predictions(model, sentences, **options):
    model.predict(sentences, **options)
    return [
        [(label.data_point.place, label.value, label.score) for label in sentence.get_labels()]
        for sentence in sentences
    ]
