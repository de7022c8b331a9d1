"""One run of a tagger or classifier: from its recipe and sentences to trained weights."""

from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor
from torch.optim import Optimizer

from stackner.data import Sentence
from stackner.models import Classifier, SequenceTagger
from stackner.runtime.jit import wait_for_kernels
from stackner.storage.facts import Facts
from stackner.trainers.augmentation import Augmentation
from stackner.trainers.fit import Settings, fit
from stackner.trainers.flair_options import LabelOptions
from stackner.trainers.gold import gold_examples, labels_in
from stackner.trainers.pseudo_labels import PseudoLabels
from stackner.trainers.retention import with_old_types, with_replay
from stackner.trainers.run_folder import Run
from stackner.trainers.supervision import Batching, HeldOut, Supervision

# Below this many sentences, a run has so few steps that each must be larger.
_SMALL_CORPUS = 2000
_NEW_LABEL_RATE = 0.01
# A new type's few names are soon memorised, so they are met in each other's sentences too.
_FOR_NEW_TYPES = Augmentation(lower_case=0, upper_case=0, title_case=0, swap_names=0.8)


@dataclass(frozen=True)
class Recipe:
    """As the arguments of `ModelTrainer.train`. None leaves the choice to `learn`."""

    learning_rate: float | None = None
    batch_size: int | None = None
    max_epochs: int | None = None
    optimizer: type[Optimizer] | None = None
    patience: int = 6
    seed: int = 0
    augmentation: Augmentation | None = None
    anneals: bool = False
    batches_per_epoch: int | None = None
    chunk_size: int | None = None
    options: LabelOptions = field(default_factory=LabelOptions)


class Outcome(NamedTuple):
    history: list[dict[str, float]]
    has_stalled: bool
    dev: HeldOut
    kept: set[str]  # types that the model knew, and the training data does not mark


def learn(
    model: Classifier,
    train: list[Sentence],
    dev: list[Sentence],
    recipe: Recipe,
    run: Run,
    taught: PseudoLabels | None = None,
    monitored: list[Sentence] | None = None,
) -> Outcome:
    """Train `model` in place. `monitored` is scored after each epoch for the log alone."""
    wait_for_kernels()  # so that the last bits of a weight never depend on timing
    known, options = set(model.facts.trained_labels), recipe.options
    given = labels_in(model, train) | set(taught.label_names if taught else ())
    examples, dev_examples = gold_examples(model, train), gold_examples(model, dev)
    has_new_labels = bool(known and given - known)
    kept: set[str] = set()
    # Names that the model finds and the new data does not mark are still names.
    if isinstance(model, SequenceTagger) and model.tagset.scheme and (kept := known - given):
        run.log(f"Keeping the types that this data does not mark: {', '.join(sorted(kept))}")
        dev_examples = with_old_types(model, dev_examples, given)
        examples = with_replay(model, with_old_types(model, examples, given), known, recipe.seed)
    size = recipe.batch_size or (32 if taught else min(32, max(4, len(examples) // 32)))
    objective = Supervision(
        model,
        examples,
        HeldOut(model, dev_examples, kept, options),
        Batching(size, recipe.chunk_size, recipe.batches_per_epoch),
        recipe.augmentation or (_FOR_NEW_TYPES if kept and has_new_labels else None),
        taught,
        HeldOut(model, gold_examples(model, monitored or []), kept, options),
    )
    needs_long_steps = not known and (taught is not None or len(train) < _SMALL_CORPUS)
    rate, own_rates = _rates(model, recipe, needs_long_steps, has_new_labels)
    parts = objective.rounds_per_epoch
    settings = Settings(
        parts * (recipe.max_epochs or (max(4, 16 // parts) if taught else 50)),
        rate,
        recipe.optimizer,
        parts * recipe.patience,
        recipe.seed,
        recipe.anneals,
        own_rates,
        options,
    )
    # The earlier facts describe the earlier weights.
    model.facts = Facts(
        trained_labels=sorted((known | given) & set(model.label_names)),
        data=f"{len(train):,} labelled sentences" + ", and a teacher's" * bool(taught),
    )
    progress = fit(model, objective, settings, run)
    return Outcome(progress.history, progress.has_stalled(settings), objective.dev, kept)


def _rates(
    model: Classifier, recipe: Recipe, needs_long_steps: bool, has_new_labels: bool
) -> tuple[float, dict[Tensor, float]]:
    """The learning rate, and the weights that take another."""
    own: dict[Tensor, float] = {}
    if (rate := recipe.learning_rate) is None:
        rate = 0.003 if needs_long_steps else 0.002 if has_new_labels else 0.001
        for part in model.embeddings.parts():
            own |= dict.fromkeys(part.parameters(), part.learning_rate or rate)
        if has_new_labels:  # they start far behind the trained ones
            own |= dict.fromkeys(model.output.parameters(), _NEW_LABEL_RATE)
    if (decoder_rate := recipe.options.decoder_learning_rate) is not None:
        above = set(model.parameters()) - set(model.embeddings.parameters())
        own |= dict.fromkeys(above, decoder_rate)
    return rate, own
