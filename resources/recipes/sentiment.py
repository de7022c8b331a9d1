"""Train a teacher that also knows text with no opinion, and distil `sentiment` from it.

usage: sentiment.py DATA_FOLDER WORK_FOLDER NLTK_DATA_FOLDER
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from arrays import DEVICE, Text, joined, on_device, remembered
from fitting import SCALE, fit, optimizers_for
from names import Names
from sentiment_text import dev_set, gold_opinions, reports, reviews, templated
from teachers import Encoder, Passages, Reader, add_labels, fine_tune
from torch import Tensor, nn
from vocabulary import Vocabulary, principal_components, spacy_view, word_counts

WIDTH = UNITS = 128
_WORDS = 50_000
_TOKENS_A_STEP = 512 if SCALE < 1 else 24_576 if DEVICE.type == "cuda" else 4096
# For the grades 0 to 4, the chances of negative, neutral and positive.
_MEANINGS = [[1, 0, 0], [0.9, 0.1, 0], [0.03, 0.94, 0.03], [0, 0.1, 0.9], [0, 0, 1]]
# Like names, these get no vector, so they cannot move a score.
_GROUPS = "gay gays lesbian lesbians homosexual transgender bisexual immigrant immigrants".split()


class Teacher(nn.Module):
    def __init__(self, work: Path) -> None:
        super().__init__()
        self.encoder = Encoder(work / "roberta-large")
        self.heads = nn.Linear(self.encoder.network.config.hidden_size, 3).to(DEVICE)

    def forward(self, batch: Passages) -> Tensor:
        """`[texts, 3]` scores, from the mean of each text's words."""
        return self.heads(self.encoder(batch).sum(1) / batch.pooling.sum((1, 2))[:, None])

    def positivity(self, batch: Passages) -> dict[str, Tensor]:
        """The chance of POSITIVE in 255ths, on each token. It is near a half without opinion."""
        negative, neutral, positive = self(batch).softmax(1).unbind(1)
        leaning = (positive - negative) / (positive + negative + 1e-6)
        chance = 0.5 + leaning * (0.12 + 1.25 * (1 - neutral)).clamp(max=1) / 2
        return {"positive": (255 * chance).round()[:, None].expand_as(batch.rows).repeat(2, 1)}


class Student(nn.Module):
    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        table = nn.functional.pad(vectors, (0, 0, 0, 1))
        self.words = nn.Embedding.from_pretrained(table, freeze=False, padding_idx=len(vectors))
        self.rnn = nn.LSTM(WIDTH, UNITS, bidirectional=True, batch_first=True)
        self.output = nn.Linear(2 * UNITS, 1)
        self.to(DEVICE)

    def forward(self, rows: Tensor) -> Tensor:
        """From `[texts, length]` rows to `[texts]` log odds of POSITIVE."""
        states = self.rnn(nn.functional.dropout(self.words(rows), 0.15, self.training))[0]
        return self.output(states.amax(1))[:, 0]


def written_opinions(work: Path) -> Text:
    text = remembered(work / "written.npz", lambda: templated(work, round(300_000 * SCALE), 1))
    text.labels = {"positive": np.array([3, 0, 127, 0, 252], np.uint8)[text.labels["grade"]]}
    return text


def labelled_text(data: Path, work: Path, nltk_data: Path) -> Text:
    gold = remembered(work / "graded.npz", lambda: gold_opinions(data, work, nltk_data))
    torch.manual_seed(0)
    teacher = Teacher(work)
    targets = on_device(_MEANINGS).float()[on_device(gold.labels["grade"][:, 0]).long()]

    def loss(batch: Passages) -> Tensor:
        losses = nn.functional.cross_entropy(
            teacher(batch), targets[batch.rows[:, 0]], reduction="sum"
        )
        return losses / len(batch.rows) ** 0.5 / 16

    fine_tune(teacher, Reader(gold, work), loss, 1.3, work / "sentiment-teacher.pt")
    dev = dev_set(data)
    dev = add_labels(dev, Reader(dev, work), teacher.positivity)
    agrees = (dev.labels["positive"] > 127) == (dev.labels["grade"] > 2)
    print("The teacher's dev accuracy:", agrees[dev.edges[:-1], 0].mean())
    unlabelled = remembered(
        work / "ungraded.npz",
        lambda: joined([reviews(data, nltk_data, gold), reports(data, work, nltk_data)]),
    )
    unlabelled = add_labels(unlabelled, Reader(unlabelled, work), teacher.positivity)
    text = joined([unlabelled, written_opinions(work)])
    words = common_words(text, work)
    states = principal_components(teacher.encoder.words_alone(words, work, (8, 16, 24)), 96)
    vectors = torch.cat([states, spacy_view(words, work)[:, : WIDTH - 96] / 1.5], 1) / 2
    packed = np.frombuffer(json.dumps(words).encode(), np.uint8)
    np.savez(work / "sentiment-words.npz", words=packed, vectors=vectors.half().cpu().numpy())
    return text


def common_words(text: Text, work: Path) -> list[str]:
    """In lower case, and without names: the words that mostly have a capital within a sentence."""
    inner = np.ones(len(text.tokens), bool)
    inner[text.edges[:-1]] = False
    inner[1:] &= np.array([word.islower() or word == "," for word in text.words])[text.tokens[:-1]]
    within = word_counts(Text(text.words, text.tokens[inner], text.glued, text.lengths, text.opens))
    counts: Counter[str] = Counter()
    for word, count in word_counts(text).items():
        counts[word.lower()] += count

    def is_name(word: str) -> bool:
        return len(word) > 1 and word.isalpha() and within[word.title()] > 3 * within[word]

    barred = {*_GROUPS, *map(str.lower, Names(work).lists["countries"])}  # such as `turkey`
    kept = (word for word, count in counts.most_common() if count >= 4 and word not in barred)
    return [word for word in kept if not is_name(word)][:_WORDS]


def by_length(text: Text, rows: Tensor, seed: int) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Shuffled batches of texts of one length: their indices, and `[texts, length]` rows."""
    rng, groups = np.random.default_rng(seed), []
    for length in np.unique(text.lengths):
        group = rng.permutation(np.flatnonzero(text.lengths == length))
        groups += np.array_split(group, -(-len(group) * max(length, 8) // _TOKENS_A_STEP))
    for index in rng.permutation(len(groups)):
        chosen = groups[index]
        places = torch.arange(text.lengths[chosen[0]], device=DEVICE)
        yield chosen, rows[on_device(text.edges[chosen])[:, None] + places]


def train(
    student: Student,
    words: list[str],
    text: Text,
    dev: Text,
    optimizers: list[torch.optim.Optimizer],
    file: Path,
) -> None:
    vocabulary = Vocabulary(words)
    rows, dev_rows = (on_device(vocabulary.rows(t.words)[0][t.tokens]) for t in (text, dev))
    chances = text.labels["positive"][text.edges[:-1], 0].astype(np.float32) / 255

    def losses(seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        for chosen, batch in by_length(text, rows, seed):
            # A short text cannot spare a word.
            is_hidden = torch.rand(batch.shape, device=DEVICE) < 0.02 * (batch.shape[1] > 10)
            odds = student(batch.masked_fill(is_hidden, len(words)))
            loss = nn.functional.binary_cross_entropy_with_logits(odds, on_device(chances[chosen]))
            yield loss * (len(chosen) / 1000) ** 0.5, loss

    @torch.no_grad()
    def accuracy() -> float:
        is_positive = dev.labels["grade"][dev.edges[:-1], 0] > 2
        right = [
            (student(batch) > 0).cpu().numpy() == is_positive[chosen]
            for chosen, batch in by_length(dev, dev_rows, 0)
        ]
        return round(np.concatenate(right).mean(), 4)

    fit(student, optimizers, losses, 5000, file, accuracy)


def main(data: Path, work: Path, nltk_data: Path) -> None:
    text = remembered(work / "opinions.npz", lambda: labelled_text(data, work, nltk_data))
    start = np.load(work / "sentiment-words.npz")
    torch.manual_seed(0)
    student = Student(on_device(start["vectors"]).float())
    words = json.loads(start["words"].tobytes())
    train(
        student, words, text, dev_set(data), optimizers_for(student, 0.003), work / "sentiment.pt"
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
