"""The keyword arguments of Flair's trainers that the usual run does not need."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

# They only tune Flair's use of memory, its arithmetic or its logs.
_IGNORED = {
    "checkpoint", "create_file_logs", "create_loss_file", "embeddings_in_memory",
    "embeddings_storage_mode", "metrics_for_tensorboard", "monitor_train", "monitor_train_sample",
    "num_workers", "reduce_transformer_vocab", "save_final_model", "save_optimizer_state",
    "tensorboard_log_dir", "use_amp", "use_tensorboard", "write_weights",
}  # fmt: skip
_SHUFFLED = "Batches are always shuffled; `seed` fixes their order."
_RESTARTS = "The rate falls on stalls, and the best weights are kept; leave it out."
# Accepted only while they ask for nothing: that value, and what to do instead.
_REFUSED: dict[str, tuple[Any, str]] = {
    "anneal_with_prestarts": (False, _RESTARTS),
    "anneal_with_restarts": (False, _RESTARTS),
    "attach_default_scheduler": (True, "For a constant rate, pass anneal_factor=1."),
    "epoch": (0, "To go on after a stop, pass resume=True."),
    "gold_label_dictionary_for_eval": (None, "Name the labels to ignore in exclude_labels."),
    "grow_to_sequence_length": (0, "Train again with a longer sequence_length."),
    "multi_gpu": (False, "Leave it out, pass device='cuda', and start the program with torchrun."),
    "plugins": (None, "Read the histories that `train` returns, or training.log."),
    "sampler": (None, "To weigh some sentences more, repeat them in corpus.train."),
    "scheduler": (None, "Pass anneal=True for a rate that falls to zero."),
    "shuffle": (True, _SHUFFLED),
    "shuffle_first_epoch": (True, _SHUFFLED),
}
_OF_THE_OPTIMIZER = (
    "alpha",
    "amsgrad",
    "betas",
    "dampening",
    "eps",
    "momentum",
    "nesterov",
    "weight_decay",
)
_AVERAGES = ("micro avg", "macro avg", "weighted avg")


@dataclass
class LoopOptions:
    """Those that any model's training honours."""

    anneal_factor: float = 0.5
    min_learning_rate: float = 0.0
    initial_extra_patience: int = 0
    warmup_fraction: float | None = None
    max_grad_norm: float | None = None
    use_final_model_for_eval: bool = False
    save_model_each_k_epochs: int = 0
    for_optimizer: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        honoured = {each.name for each in fields(cls)} - {"for_optimizer"}
        for name, value in given.items():
            if name in _REFUSED:
                usual, alternative = _REFUSED[name]
                if (value or None) != (usual or None):
                    raise ValueError(f"{name}={value!r} is not supported. {alternative}")
            elif name not in {*honoured, *_IGNORED, *_OF_THE_OPTIMIZER}:
                raise TypeError(f"train() got an unexpected keyword argument {name!r}.")
        options = cls(**{name: given[name] for name in honoured & set(given)})
        options.for_optimizer = {name: given[name] for name in _OF_THE_OPTIMIZER if name in given}
        if not (0 < options.anneal_factor <= 1 and 0 <= (options.warmup_fraction or 0) <= 1):
            raise ValueError("anneal_factor and warmup_fraction are shares, from 0 to 1.")
        return options


@dataclass
class LabelOptions(LoopOptions):
    """And those of a tagger's or a classifier's."""

    decoder_learning_rate: float | None = None
    eval_batch_size: int | None = None
    exclude_labels: list[str] | None = None
    main_evaluation_metric: tuple[str, str] = ("micro avg", "f1-score")
    monitor_test: bool = False
    train_with_test: bool = False

    def __post_init__(self) -> None:
        row, measure = self.main_evaluation_metric
        if row not in _AVERAGES or measure not in ("precision", "recall", "f1-score"):
            raise ValueError(
                f"main_evaluation_metric is one of {', '.join(_AVERAGES)}, and precision, recall "
                f"or f1-score, not {self.main_evaluation_metric}. With one label for each token "
                "or text, micro-averaged F1 is accuracy."
            )

    @property
    def metric_name(self) -> str:
        return (
            " ".join(self.main_evaluation_metric)
            .removeprefix("micro avg ")
            .replace("f1-score", "F1")
        )

    def score_in(self, report: dict[str, dict[str, float]]) -> float:
        row, measure = self.main_evaluation_metric
        return report[row][measure] if report else 0.0
