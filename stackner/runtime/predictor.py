"""The one predict loop: sentences into batches, batches onto cores, and scores into labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stackner.data import Sentence
from stackner.data.batch import Batch
from stackner.runtime.long_sentences import scores_in_windows
from stackner.runtime.prediction import NOTHING, Decoder, Network, Prediction
from stackner.runtime.threads import map_in_threads
from stackner.runtime.workload import group_sentences


class Predictor(NamedTuple):
    """A model as it was at one moment. Nothing in it changes, so threads and forks can share it."""

    network: Network
    decode: Decoder
    by_token: bool  # whether a row of scores is a token's or a sentence's
    reads_context: bool
    is_on_cpu: bool

    def predictions(
        self, sentences: Sequence[Sentence], most: int | None = None
    ) -> list[Prediction]:
        """One for each sentence. A batch holds at most `most`."""
        filled = [index for index, sentence in enumerate(sentences) if sentence.words]
        chosen = [sentences[index] for index in filled]
        groups = group_sentences(chosen, self.is_on_cpu, most, self.reads_context)

        def predict(group: list[int]) -> list[Prediction]:
            batch = Batch([chosen[member] for member in group])
            return self.decode(scores_in_windows(self.network, batch, self.by_token), batch.lengths)

        results = [NOTHING] * len(sentences)
        for group, found in zip(
            groups, map_in_threads(predict, groups, self.is_on_cpu), strict=True
        ):
            for member, result in zip(group, found, strict=True):
                results[filled[member]] = result
        return results

    def revise(self, predictions: list[Prediction], emissions: dict[int, np.ndarray]) -> None:
        """Replace the predictions at those indices with what these new scores give."""
        if emissions:
            lengths = np.array([len(rows) for rows in emissions.values()])
            decoded = self.decode(np.concatenate(list(emissions.values())), lengths)
            for index, prediction in zip(emissions, decoded, strict=True):
                predictions[index] = prediction
