"""Viterbi and forward-backward for a whole batch of tag chains.

`emissions` is `[tokens, tags]`, sentence after sentence. `transitions` is `[tags + 1, tags + 1]`,
from row to column; its last index stands for both edges of the sentence.
"""

from dataclasses import dataclass

import numpy as np

from stackner.runtime.jit import each, kernel

# Probabilities are scaled, not logged, for speed. The floor keeps every sum above zero.
_LOWEST_EXPONENT = -200.0


class Chain:
    """Decodes with one table of transitions."""

    def __init__(self, transitions: np.ndarray, continuations: np.ndarray) -> None:
        self._transitions, self._continuations = transitions.astype(float), continuations

    def decode(
        self, emissions: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The best path, the marginals, and the terms of `span_probabilities`."""
        path = best_paths(emissions, lengths, self._transitions)
        paths = posterior(emissions, lengths, self._transitions)
        terms = span_probabilities(paths, path, lengths, self._continuations)
        return path, paths.marginals.astype(np.float32), *terms


def best_paths(emissions: np.ndarray, lengths: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """`[tokens]`: the tag indices of each sentence's highest-scoring path."""
    path = np.empty(len(emissions), np.int64)
    scores = np.empty((lengths.max(), emissions.shape[1]))
    _viterbi(emissions, lengths, transitions, scores, path)
    return path


@kernel
def _viterbi(
    emissions: np.ndarray,
    lengths: np.ndarray,
    transitions: np.ndarray,
    scores: np.ndarray,
    path: np.ndarray,
) -> None:
    edge = emissions.shape[1]
    start = 0
    for length in lengths:
        for step in range(length):
            now = scores[step]
            for tag in each(edge):
                now[tag] = transitions[edge, tag] if step == 0 else -np.inf
            for previous in range(edge if step else 0):
                before = scores[step - 1, previous]
                for tag in each(edge):
                    now[tag] = np.fmax(now[tag], before + transitions[previous, tag])
            for tag in each(edge):
                now[tag] += emissions[start + step, tag]
        # Finding each best predecessor again on the way back is cheaper than recording them all.
        following = edge
        for step in range(length - 1, -1, -1):
            best, best_score = 0, -np.inf
            for candidate in range(edge):
                score = scores[step, candidate] + transitions[candidate, following]
                if score > best_score:
                    best, best_score = candidate, score
            path[start + step] = following = best
        start += length


@dataclass
class Posterior:
    """The distribution over paths. Rows of `alpha` and `ahead` are known up to a factor."""

    moves: np.ndarray  # exp(transitions), scaled
    alpha: np.ndarray  # [tokens, tags]: all paths up to and including a tag
    ahead: np.ndarray  # [tokens, tags]: all paths from a tag onward, its emission included
    marginals: np.ndarray  # [tokens, tags]
    log_partition: float  # summed over the sentences


def posterior(emissions: np.ndarray, lengths: np.ndarray, transitions: np.ndarray) -> Posterior:
    peaks, top = emissions.max(1, keepdims=True), transitions.max()
    weights = np.exp(np.maximum(emissions - peaks, _LOWEST_EXPONENT), dtype=np.float64)
    moves = np.exp(np.maximum(transitions - top, _LOWEST_EXPONENT))
    alpha, ahead, marginals = np.empty((3, *weights.shape))
    log_scale = _sweep(weights, lengths, moves, 1, alpha)
    _sweep(weights, lengths, np.ascontiguousarray(moves.T), -1, ahead)
    np.multiply(alpha / weights, ahead, out=marginals)
    marginals /= marginals.sum(1, keepdims=True)
    shifts = peaks.sum(dtype=np.float64) + top * (len(emissions) + len(lengths))
    return Posterior(moves, alpha, ahead, marginals, float(log_scale + shifts))


@kernel
def _sweep(
    weights: np.ndarray, lengths: np.ndarray, moves: np.ndarray, direction: int, sums: np.ndarray
) -> float:
    """Fill `sums` with path totals in one direction, scaled to 1. Returns the log of the scale."""
    edge = weights.shape[1]
    start, log_scale = 0, 0.0
    for length in lengths:
        row = start if direction == 1 else start + length - 1
        for step in range(length):
            now = sums[row]
            for tag in each(edge):
                now[tag] = moves[edge, tag] if step == 0 else 0.0
            for previous in range(edge if step else 0):
                before = sums[row - direction, previous]
                for tag in each(edge):
                    now[tag] += before * moves[previous, tag]
            total = 0.0
            for index in range(edge):
                now[index] *= weights[row, index]
                total += now[index]
            for tag in each(edge):
                now[tag] /= total
            log_scale += np.log(total)
            row += direction
        total = 0.0
        for index in range(edge):
            total += sums[row - direction, index] * moves[index, edge]
        log_scale += np.log(total)
        start += length
    return log_scale


def span_probabilities(
    chain: Posterior, path: np.ndarray, lengths: np.ndarray, continuations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Log terms `opening` and `closing`, both `[tokens]`, from which spans of `path` are scored.

    Exactly the tokens `i` to `j` form their span with probability `exp(opening[i] + closing[j])`.
    `continuations[a, b]` says that tag `b` after tag `a` would make one span of the two.
    """
    opening, closing = np.empty((2, len(path)))
    _span_terms(
        chain.alpha,
        chain.ahead,
        chain.moves,
        chain.marginals,
        path,
        lengths,
        continuations,
        opening,
        closing,
    )
    return opening, closing


@kernel
def _span_terms(
    alpha: np.ndarray,
    ahead: np.ndarray,
    moves: np.ndarray,
    marginals: np.ndarray,
    path: np.ndarray,
    lengths: np.ndarray,
    continuations: np.ndarray,
    opening: np.ndarray,
    closing: np.ndarray,
) -> None:
    start = 0
    for length in lengths:
        along = 0.0  # log P(the path so far | its first tag)
        for row in range(start, start + length):
            tag = path[row]
            fresh = entering = ending = leaving = 0.0
            for other in range(alpha.shape[1]):
                before = alpha[row - 1, other] * moves[other, tag] if row > start else 1.0
                entering += before
                fresh += 0.0 if row > start and continuations[other, tag] else before
                is_last = row == start + length - 1
                after = 1.0 if is_last else moves[tag, other] * ahead[row + 1, other]
                leaving += after
                ending += 0.0 if not is_last and continuations[tag, other] else after
            opening[row] = np.log(marginals[row, tag] * fresh / entering + 1e-300) - along
            closing[row] = np.log(ending / leaving + 1e-300) + along
            if row < start + length - 1:
                along += np.log(
                    moves[tag, path[row + 1]] * ahead[row + 1, path[row + 1]] / leaving + 1e-300
                )
        start += length
