"""Bulk tagging on Ray Data."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stackner.extras import import_extra
from stackner.files import PathLike
from stackner.models import Classifier


class Tagger:
    """For `dataset.map_batches(Tagger, fn_constructor_kwargs={...})`: each worker loads the model
    once, and adds the column `spans` or, for a classifier, `labels`.
    """

    def __init__(
        self,
        model: PathLike | Classifier = "ner",
        column: str = "text",
        device: str | None = None,
        precision: str = "auto",
        threshold: float = 0.0,
    ) -> None:
        is_loaded = isinstance(model, Classifier)
        self.model: Any = model if is_loaded else Classifier.load(model, device, precision)  # type: ignore[arg-type]
        self.column = column
        self.threshold = threshold

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        """A row whose text is missing gets no labels."""
        name = "spans" if self.model.splits_sentences else "labels"
        texts = ["" if text is None or text != text else text for text in batch[self.column]]
        results = np.empty(len(texts), object)
        for row, document in enumerate(self.model.pipe(texts, self.threshold)):
            results[row] = document.to_dict().get(name, [])
        return {**batch, name: results}


@contextmanager
def connected(address: str) -> Iterator[Any]:
    if address == "local":
        # Ray reads these on import. The first keeps every port of a local Ray on loopback.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = import_extra("ray", "ray", "Tagging on Ray")
    import_extra("ray.data", "ray", "Tagging on Ray")
    options = {"include_dashboard": False} if address == "local" else {}
    ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        yield ray
    finally:
        ray.shutdown()


class _Worker:
    def __init__(self, reference: list[Any]) -> None:
        import ray
        import torch

        torch.set_num_threads(1)  # this process is ours, and has one core
        self.job: Any = ray.get(reference[0])

    def __call__(self, batch: Any) -> Any:
        import pyarrow

        results = [self.job(chunk) for chunk in batch["chunk"].to_pylist()]
        return pyarrow.table({"chunk": pyarrow.array(results, pyarrow.large_binary())})


def map_on_ray(
    job: Callable[[bytes], bytes],
    chunks: Iterable[bytes],
    address: str,
    workers: int | None,
    gpus: int,
) -> Iterator[bytes]:
    """`map`, in order, on one-core workers. A chunk whose worker dies is done again.

    `job` and the chunks travel through Ray's store, so the workers need none of the user's files.
    """
    with connected(address) as ray:
        import pyarrow

        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = False
        blocks = [ray.put(pyarrow.table({"chunk": [chunk]})) for chunk in chunks]
        if not blocks:
            return
        available = int(ray.cluster_resources().get("GPU" if gpus else "CPU", 1))
        dataset = ray.data.from_arrow_refs(blocks).map_batches(
            _Worker,
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(
                size=min(workers or available, available, len(blocks))
            ),
            fn_constructor_args=([ray.put(job)],),
            num_cpus=1,
            num_gpus=gpus,
        )
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from batch["chunk"].to_pylist()
