"""Small changes to a model or a sentence that must show in the next result."""

import torch

from stackner import Dictionary, OneHotEmbeddings, Sentence, SequenceTagger


def one_hot():
    words = Dictionary(items=["Oslo", "is", *map(str, range(2000))])
    return OneHotEmbeddings(words, embedding_length=40)


def test_one_value_written_through_data_changes_the_scores():
    torch.manual_seed(0)
    tagger = SequenceTagger(one_hot(), Dictionary(False, ["LOC", "PER"]), "ner", 64)

    def scores():
        return tagger.predictions([Sentence("Oslo is")])[0].emissions.tolist()

    for weight in (tagger.output.weight, tagger.embeddings.table.weight):
        before = scores()
        weight.data[1, 1] += 5
        assert scores() != before


def test_a_span_has_the_mean_of_its_tokens_vectors():
    sentence = Sentence("Oslo is cold")
    span = sentence[0:2].add_label("ner", "LOC")
    assert span.embedding.shape == (0,)
    one_hot().embed(sentence)
    assert torch.allclose(span.embedding, (sentence[0].embedding + sentence[1].embedding) / 2)
    assert span.get_label().labeled_identifier == 'Span[0:2]: "Oslo is"/LOC'
