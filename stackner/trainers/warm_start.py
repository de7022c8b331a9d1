"""Starting each new type's outputs from the trained types that best match its examples."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from stackner.data import Dictionary, Sentence
from stackner.models import SequenceTagger

_SAMPLED_SENTENCES = 1000
# The trained tagger's confidence is scaled down, since its types only resemble the new ones.
_TRUST = 0.7


def relabelled(trained: SequenceTagger, labels: Dictionary, **changes: Any) -> SequenceTagger:
    """A tagger of other labels, with the embeddings of `trained` and a copy of its encoder."""
    changes |= {"tag_dictionary": labels, "document_memory": 0.0}
    tagger = SequenceTagger(**trained.settings() | changes)
    tagger.reprojection, tagger.encoder = deepcopy([trained.reprojection, trained.encoder])
    return tagger


@torch.no_grad()
def warm_start(new: SequenceTagger, trained: SequenceTagger, sentences: Sequence[Sentence]) -> None:
    """Both label spans with a CRF, over one encoder. `sentences` have `new`'s labels."""
    sample = [each for each in sentences[:: len(sentences) // _SAMPLED_SENTENCES + 1] if each.words]
    gold = np.concatenate([new.target(each, Counter()) for each in sample])
    found = np.concatenate([each.distributions for each in trained.predictions(sample)])
    ours, theirs = new.tagset.roles, trained.tagset.roles  # [tags, types, 4]
    chances = found @ theirs.sum(2)  # [tokens, trained types]
    together = ours.sum(2)[gold].T @ chances  # [new types, trained types]
    # A trained type counts if it covers the new one, and the more so if it covers little else.
    weights = together**2 / chances.sum(0).clip(1e-6)
    weights /= weights.sum(1, keepdims=True) + 1e-6
    # [new tags, trained tags], with the sentence's edge last. `O` takes what is left of a row.
    mix = np.pad(np.einsum("tnr,nf,ufr->tu", ours, weights, theirs, optimize=True), (0, 1))
    mix[-1, -1] = 1
    mix[:, 0] = 1 - mix.sum(1)
    blend = torch.from_numpy(mix).to(new.output.weight)
    for name in ("weight", "bias"):
        getattr(new.output, name)[:] = _TRUST * blend[:-1, :-1] @ getattr(trained.output, name)
    new.head.transitions[:] = blend @ trained.head.transitions @ blend.T
