"""`train`."""

from os import PathLike
from typing import Any

import torch
from torch import nn

from aspectgraph.graphs.pre_transforms import Transform
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.inference.analyzer import Analyzer
from aspectgraph.training.data import DataSource
from aspectgraph.training.distributed import own_device
from aspectgraph.training.loop import OnEpoch
from aspectgraph.training.planning import checked_folder, plan_run


def train(
    data: DataSource,
    arch: str | type[nn.Module] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    seed: int = 0,
    preset: str | None = None,
    parser: Any = None,
    device: str | torch.device = "auto",
    validation: DataSource | None = None,
    from_: str | PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    transform: Transform | None = None,
    pre_transform: Transform | None = None,
    on_epoch: OnEpoch | None = None,
    vocabulary: Vocabulary | None = None,
    **settings: Any,
) -> Analyzer:
    """Train a model, keep the epoch that validates best, and return it.

    Args:
        data: A dataset's name, a file or a DataFrame, or a list of them; or a PyG dataset of our graphs.
        arch: An architecture's name (``repwalk`` by default), or your own module class, or ``file.py:Class``.
        out: The folder to save in. Without one, nothing is written.
        seed: On a CPU, the same seed and thread count give the same weights.
        preset: ``small`` uses a transformer that trains in minutes without a GPU.
        parser: A spaCy pipeline, by name or by folder. The default for a PyG dataset is its own.
        device: ``auto`` takes a CUDA GPU if there is one.
        validation: Data to select on, in place of a tenth of the training sentences.
        from_: A model to fine-tune: its folder, or ``bundled``.
        resume: Go on from the last finished epoch in `out`.
        overwrite: Replace a model that `out` already holds.
        transform: Applied to each training graph, anew in each epoch.
        pre_transform: Applied once to every graph: of every split, and of raw text afterwards. The default for a PyG
            dataset is its own. `load` needs it too.
        on_epoch: Called after each epoch with its line of `metrics.jsonl`, as a dict.
        vocabulary: The ids of graphs that come without them, as a plain list does.
        **settings: `epochs`, `encoder`, `vectors`, `tagger` and the other keys of `docs/training.md`, and
            the options of `docs/formats.md`.
    """
    folder, device = checked_folder(out, seed, resume=resume, overwrite=overwrite), own_device(device)
    run = plan_run(
        data,
        arch,
        seed=seed,
        preset=preset,
        parser=parser,
        validation=validation,
        from_=from_,
        transform=transform,
        pre_transform=pre_transform,
        vocabulary=vocabulary,
        **settings,
    )
    pipeline = run.finish(folder, device, resume=resume, overwrite=overwrite, on_epoch=on_epoch)
    model = Analyzer(pipeline, device, run.parser)
    model.predictor.parser_was_named = parser is not None
    return model
