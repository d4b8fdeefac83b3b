"""What a CUDA graph does, on a CPU: record a step's operations, and run those again with the very same arguments.

It sees only torch's own operations. torch-scatter's kernels, which a CUDA graph does record, pass it by.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

READS = (torch.ops.aten._local_scalar_dense, torch.ops.aten.nonzero, torch.ops.aten.masked_select, torch.ops.aten.equal)


class Tape(TorchDispatchMode):
    """As in a CUDA graph, Python's numbers are baked in, outside tensors are read anew, and the host reads none."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.overloadpacket in READS:
            raise RuntimeError(f"{operation} reads from the device during a capture")
        result = operation(*args, **(kwargs or {}))
        self.calls.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        fresh = {}

        def current(tensor):
            return fresh.get(id(tensor), tensor)

        for operation, args, kwargs, result in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, current, (args, kwargs))
            fresh |= zip(map(id, tree_leaves(result)), tree_leaves(operation(*args, **kwargs)), strict=True)


def capture(step, *_):
    """In place of `aspectgraph.training.replay.capture`."""
    step()
    with Tape() as tape:
        step()
    return tape.replay
