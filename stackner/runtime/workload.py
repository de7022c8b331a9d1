"""Dividing a window of text between cores, and into batches. Sizes are in characters."""

from itertools import pairwise

import numpy as np

from stackner.data import Sentence
from stackner.data.batch import group_by_passage, group_by_size
from stackner.runtime.threads import worker_count

# A batch's largest arrays then stay in the cache, and in the allocator's reach.
_LARGEST_BATCH = 18_000
_SMALLEST_SHARED_BATCH = 1_000

# Once glibc has freed a block this large, it keeps smaller ones for reuse, rather than having the
# system map each batch's arrays anew. That saves a tenth of bulk time. The block is never touched.
np.empty(31 << 20, np.uint8)


def share_out(texts: list[str], is_on_cpu: bool) -> list[list[str]]:
    """Runs of whole texts, of a batch each; or all as one, if that is the better way to share."""
    edges, workers = np.cumsum([0, *map(len, texts)]), _workers(is_on_cpu)
    is_uneven = workers > 1 and np.diff(edges).max(initial=0) > edges[-1] / (8 * workers)
    if is_uneven or not is_on_cpu:
        return [texts]
    share = _batch_size(int(edges[-1]), workers)
    cuts = [0, *np.searchsorted(edges, np.arange(share, edges[-1], share)).tolist(), len(texts)]
    return [texts[first:stop] for first, stop in pairwise(cuts)]


def group_sentences(
    sentences: list[Sentence], is_on_cpu: bool, most: int | None, by_passage: bool
) -> list[list[int]]:
    """The indices of each batch, which holds at most `most` unless it is a passage."""
    sizes = [len(sentence.text) for sentence in sentences]
    share = _batch_size(sum(sizes), _workers(is_on_cpu))
    if by_passage:
        return group_by_passage(sentences, sizes, share)
    return group_by_size(sizes, share, most, padded=not is_on_cpu)


def _workers(is_on_cpu: bool) -> int:
    return worker_count() if is_on_cpu else 1


def _batch_size(characters: int, workers: int) -> float:
    """Equal shares, so that no worker idles at the end; the slack absorbs uneven cuts."""
    count = workers * (characters // (workers * _LARGEST_BATCH) + 1)
    return max(1.02 * characters / count, _SMALLEST_SHARED_BATCH)
