"""The CRF against enumeration of every path."""

import itertools

import numpy as np
import pytest
import torch
from builders import opinionated_tagger, random_sentences

from stackner.data.batch import Batch
from stackner.runtime.chain import Chain
from stackner.runtime.jit import interpreted, wait_for_kernels
from stackner.schemes import convert_tags, tags_to_spans


def enumerate_paths(model, emissions):
    """Every well-formed path and its score, by the definition."""
    tags, scheme = model.tagset.tags, model.tagset.scheme
    learnt = getattr(model.head, "transitions", torch.zeros(len(tags) + 1, len(tags) + 1))
    paths = [
        path
        for path in itertools.product(range(len(tags)), repeat=len(emissions))
        if convert_tags(row := [tags[index] for index in path], scheme) == row
    ]
    scores = [
        emissions[range(len(path)), path].sum() + learnt[[-1, *path], [*path, -1]].sum()
        for path in paths
    ]
    return paths, torch.stack(scores).double()


@pytest.mark.parametrize("use_crf", [True, False])
@pytest.mark.parametrize("tag_format", ["BIOES", "BIO", "IO", "BILOU"])
def test_spans_and_scores(tag_format, use_crf):
    model = opinionated_tagger(types=["A", "B"], tag_format=tag_format, use_crf=use_crf).eval()
    sentences = random_sentences(12, longest=4)
    model.predict(sentences, return_probabilities_for_all_classes=True)
    assert any(sentence.get_spans() for sentence in sentences)
    for sentence in sentences:
        paths, scores = enumerate_paths(model, model(Batch([sentence])).detach())
        probabilities = scores.detach().softmax(0).numpy()
        spans_of = [tags_to_spans(model.tagset.tags[index] for index in path) for path in paths]
        found = {(*span.place, span.tag): span.score for span in sentence.get_spans()}
        assert list(found) == spans_of[scores.argmax()]
        for span, score in found.items():
            expected = probabilities[[span in spans for spans in spans_of]].sum()
            assert type(score) is float and score == pytest.approx(expected, abs=1e-4)
        for token, column in zip(sentence, np.array(paths).T, strict=True):
            marginals = np.bincount(column, probabilities, len(model.tagset.tags))
            distribution = [label.score for label in token.get_tags_proba_dist("ner")]
            assert distribution == pytest.approx(marginals, abs=1e-4)


def test_loss_and_gradients():
    model = opinionated_tagger(types=["A", "B"])
    lengths = np.array([3, 1, 4])
    emissions = (3 * torch.randn(8, 9)).requires_grad_()
    expected, gold = 0, []
    for rows in emissions.split(lengths.tolist()):
        paths, scores = enumerate_paths(model, rows)
        gold += paths[len(paths) // 2]
        expected = expected - scores.log_softmax(0)[len(paths) // 2]
    loss = model.head.loss(emissions, lengths, np.array(gold))
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    inputs = [emissions, model.head.transitions]
    torch.testing.assert_close(
        torch.autograd.grad(2 * loss, inputs), torch.autograd.grad(2 * expected, inputs)
    )


def test_extreme_scores_stay_finite():
    model = opinionated_tagger()
    emissions = (1000 * torch.randn(500, 13)).requires_grad_()
    loss = model.head.loss(emissions, np.array([500]), np.zeros(500, int))
    loss.backward()
    assert loss.isfinite() and emissions.grad.isfinite().all()


@pytest.mark.parametrize("in_numpy", [False, True])
@pytest.mark.parametrize("tag_format", ["BIOES", "BIO"])
def test_many_types_against_a_dense_recursion(tag_format, in_numpy):
    tagset = opinionated_tagger(types=list("ABCDEFGHIJKLMNOPQR"), tag_format=tag_format).tagset
    rng, tags, lengths = np.random.default_rng(0), len(tagset.tags), np.array([9, 1, 30, 2])
    transitions = rng.normal(size=(tags + 1, tags + 1)) - 10_000 * ~tagset.allowed()
    emissions = rng.normal(0, 4, (lengths.sum(), tags)).astype(np.float32)
    chain = Chain(transitions, tagset.continuations)
    wait_for_kernels()
    with interpreted(in_numpy):
        found = chain.decode(emissions, lengths)

    def gradient(reduce):
        """Of the best path's score, this marks that path; of the log-partition, the marginals."""
        scores, moves = torch.tensor(emissions).double().requires_grad_(), torch.tensor(transitions)
        for rows in scores.split(lengths.tolist()):
            now = moves[-1, :-1] + rows[0]
            for row in rows[1:]:
                now = reduce(now[:, None] + moves[:-1, :-1], 0) + row
            reduce(now + moves[:-1, -1], 0).backward(retain_graph=True)
        return scores.grad.numpy()

    assert found.path.tolist() == gradient(torch.amax).argmax(1).tolist()
    np.testing.assert_allclose(found.marginals, gradient(torch.logsumexp), atol=1e-6)
    np.testing.assert_allclose(found[2:], chain.decode(emissions, lengths)[2:], atol=1e-6)
