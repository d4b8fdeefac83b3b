"""A pipeline's tensors, under the names that `model.safetensors` gives them."""

import torch
from torch import Tensor, nn

from aspectgraph.models.kernels.matmul import quantise
from aspectgraph.pipeline.pipeline import Pipeline

_SCALE = ":scale"
SHARED_WORDS = "tagger.words.weight"


def _tensors(pipeline: Pipeline) -> dict[str, Tensor]:
    found = pipeline.parts.state_dict()
    if pipeline.tagger is not None and pipeline.tagger.words is pipeline.word_embedding:
        del found[SHARED_WORDS]
    return found


def packed(pipeline: Pipeline, compact: bool) -> dict[str, Tensor]:
    """With `compact`, each large matrix is int8 with a scale per row."""
    stored = {}
    for name, tensor in _tensors(pipeline).items():
        tensor = tensor.detach().to("cpu", copy=True).contiguous()
        if compact and tensor.is_floating_point() and tensor.dim() == 2 and tensor.numel() > 10_000:
            tensor, stored[name + _SCALE] = quantise(tensor.float())
        stored[name] = tensor
    return stored


def unpacked(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: tensor * stored[name + _SCALE] if name + _SCALE in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(_SCALE)
    }


def check_shapes(pipeline: Pipeline, tensors: dict[str, Tensor]) -> None:
    """Raise unless these tensors fit. The pipeline may be on the meta device."""
    wanted = _tensors(pipeline)
    for name in sorted(wanted.keys() | tensors.keys()):
        if name not in wanted or name not in tensors:
            raise ValueError(f"the weights {'lack' if name in wanted else 'have a needless'} {name}")
        if not nn.parameter.is_lazy(wanted[name]) and wanted[name].shape != tensors[name].shape:
            raise ValueError(f"{name} is {list(tensors[name].shape)} in the weights, not {list(wanted[name].shape)}")


def assign(pipeline: Pipeline, tensors: dict[str, Tensor]) -> None:
    check_shapes(pipeline, tensors)
    pipeline.parts.eval().load_state_dict(tensors, strict=False)


def _is_finite(tensor: Tensor) -> bool:
    """In parts, since a float16 tensor is copied to be summed."""
    return all(part.sum(dtype=torch.float32).isfinite() for part in tensor.flatten().split(2**22))


@torch.no_grad()
def first_not_finite(pipeline: Pipeline) -> str | None:
    """The name of a tensor that would spoil every prediction. A buffer may hold infinities, as a mask does."""
    whole = pipeline.parts
    spoilt = [name for name, tensor in whole.named_parameters() if not _is_finite(tensor)]
    return next(iter(spoilt + [name for name, tensor in whole.named_buffers() if tensor.isnan().any()]), None)
