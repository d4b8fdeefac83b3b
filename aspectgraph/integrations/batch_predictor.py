"""The predictor as a callable, for Ray Data's `map_batches`, Hugging Face's `Dataset.map` and their like."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.inference.analyzer import load


class BatchPredictor:
    """Loads a model once, and maps each batch of rows to a pandas frame of `predict`'s columns.

    A batch is a pandas frame, an Arrow table or any mapping from names to columns. There is no `row` column, since a
    batch doesn't know its place; pass an id of your own through.

    Args:
        model: What `load` takes.
        device: As for `load`.
        int8: As for `load`.
        **options: `text`, `aspect`, `aspects`, `inflections`, `implicit`, `targets` and `topics`, as for
            `Analyzer.predict_frame`.
    """

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        device: str = "auto",
        int8: bool = False,
        **options: Any,
    ) -> None:
        self.model, self._options = load(model, device=device, int8=int8), options

    def __call__(self, batch: Any) -> Any:
        import pandas

        if isinstance(batch, Mapping):
            for name, values in batch.items():
                if isinstance(values, str | bytes) or not isinstance(values, Iterable):
                    raise InputError(f"{name!r} holds one value, not a column. Give batches, as with batched=True.")
            batch = pandas.DataFrame({name: list(values) for name, values in batch.items()})
        frame = batch.to_pandas() if hasattr(batch, "to_pandas") else batch
        return self.model.predict_frame(frame, workers=0, **self._options).drop(columns="row")
