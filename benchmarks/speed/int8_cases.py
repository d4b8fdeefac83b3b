"""`bundled` with `int8=True`, finding the aspects of raw sentences: beside itself in float32, and ONNX Runtime."""

import importlib.util
import io
import logging
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aspectgraph.benchmarks.cases import Case
from aspectgraph.benchmarks.timing import Pass
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.inference.analyzer import load
from aspectgraph.models.kernels.matmul import has_int8

_ONNX_PACKAGES = ("onnxruntime", "onnx", "onnxscript")


def reason_to_skip(name: str, work: Workload) -> str | None:
    if work.device.type != "cpu":
        return "is for a CPU"
    if name == "bundled-onnx" and not all(map(importlib.util.find_spec, _ONNX_PACKAGES)):
        return f"needs `pip install {' '.join(_ONNX_PACKAGES)}`"
    return None


def _sentences(work: Workload) -> list[str]:
    return [text for text, _ in work.raw_pairs[::4]]


def _piping(work: Workload, int8: bool) -> Pass:
    model, sentences = load("bundled", device=work.device, int8=int8), _sentences(work)
    return lambda: sum(1 for _ in model.pipe(sentences))


def _case(work: Workload, baseline: dict[int, Pass]) -> Case:
    """Where the processor has no fast int8, `int8=True` gives float32. The record then says so."""
    in_use = has_int8(work.device)
    given = "int8" if in_use else "float32"
    return Case(lambda form: _piping(work, form == given), baseline, given, slow=True, notes={"int8_in_use": in_use})


def onnx_encoder(transformer: Any, folder: Path) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A stock copy of the transformer in ONNX Runtime with dynamic int8: from ids and their mask to features."""
    import onnxruntime
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from transformers import AutoModel

    config = type(transformer.config).from_dict(transformer.config.to_dict())
    stock = AutoModel.from_config(config, attn_implementation="eager", add_pooling_layer=False).eval()
    stock.load_state_dict(transformer.state_dict())
    inputs = {name: torch.ones(2, 8, dtype=torch.long) for name in ("input_ids", "attention_mask")}
    shapes = dict.fromkeys(inputs, dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC))
    logging.disable(logging.WARNING)  # Both tools give advice that is not for our users.
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            torch.onnx.export(stock, (), folder / "float32.onnx", kwargs=inputs, dynamic_shapes=shapes)
            quantize_dynamic(folder / "float32.onnx", folder / "int8.onnx", weight_type=QuantType.QInt8)
    finally:
        logging.disable(logging.NOTSET)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / "int8.onnx", options, ["CPUExecutionProvider"])
    return lambda ids, mask: session.run(None, {"input_ids": ids, "attention_mask": mask})[0]


def _sorted_batches(sentences: list[list[int]], size: int) -> list[tuple[np.ndarray, np.ndarray]]:
    ordered, batches = sorted(sentences, key=len), []
    for start in range(0, len(ordered), size):
        rows = ordered[start : start + size]
        mask = np.arange(len(rows[-1])) < np.array([len(row) for row in rows])[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(rows)
        batches.append((ids, mask.astype(np.int64)))
    return batches


def bundled_int8(work: Workload) -> Case:
    return _case(work, {0: _piping(work, int8=False)})


def bundled_onnx(work: Workload) -> Case:
    """The baseline starts from token ids, and stops at the encoder's features."""
    encoder: Any = load("bundled", device="cpu").module.get_submodule("encoder")
    encode = onnx_encoder(encoder.transformer, work.scratch)
    sentences = [encoder.tokenizer.encode(text).ids for text in _sentences(work)]

    def run(batches: list[tuple[np.ndarray, np.ndarray]]) -> int:
        return sum(len(encode(ids, mask)) for ids, mask in batches)

    return _case(work, {size: partial(run, _sorted_batches(sentences, size)) for size in (8, 16, 32, 64)})


INT8_CASES: dict[str, Callable[[Workload], Case]] = {"bundled-int8": bundled_int8, "bundled-onnx": bundled_onnx}
