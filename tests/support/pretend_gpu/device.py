"""The pretend GPU's tensors, and the rules by which its operators run."""

import os
import sys
from collections import Counter
from copy import deepcopy
from functools import cache, partial
from types import SimpleNamespace

import torch

CUDA, CPU, aten = torch.device("cuda", 0), torch.device("cpu"), torch.ops.aten
launches, syncs = Counter(), Counter()
# The process that has started CUDA, the graph being captured, `set_sync_debug_mode`, and the random generator's state.
context = SimpleNamespace(process=None, graph=None, sync_mode="default", random=SimpleNamespace(capturing=False))
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_ALLOCATING = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "_unsafe_view"}
_PRODUCTS = {aten.mm.default, aten.bmm.default, aten.addmm.default}


class DeviceTensor(torch.Tensor):
    """Is on `cuda:0` for all that torch can tell. Its values are in `held`, on the CPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        made = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=CUDA)
        made.held = held
        return made

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return dispatch(operator, *args, **kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        made = self.detach().clone().requires_grad_(self.requires_grad)
        made.__dict__ |= deepcopy({name: value for name, value in vars(self).items() if name != "held"}, memo)
        return memo.setdefault(id(self), made)

    def __repr__(self):
        return f"DeviceTensor({self.held})"


def start():
    """What any use of CUDA does first."""
    context.process = context.process or os.getpid()
    if context.process != os.getpid():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")


def sync(cause):
    """The host waits for the device."""
    start()
    frame = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("aspectgraph."):
        frame = frame.f_back
    where = f"{cause} at {frame.f_globals['__name__']}:{frame.f_lineno}" if frame else cause
    if context.graph:
        context.graph.spoilt = True
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({where})")
    if context.sync_mode == "error":
        raise RuntimeError(f"called a synchronizing CUDA operation ({where})")
    syncs[where] += 1


def tensors_in(value):
    if isinstance(value, list | tuple | dict):
        return [found for part in (value.values() if isinstance(value, dict) else value) for found in tensors_in(part)]
    return [value] if isinstance(value, torch.Tensor) else []


def each_tensor(change, value):
    """The same nest of lists and dicts, with each tensor changed."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {name: each_tensor(change, part) for name, part in value.items()}
    return type(value)([each_tensor(change, part) for part in value]) if type(value) in (list, tuple) else value


def _held(tensor):
    # A number on the host is passed by value, so a CUDA graph keeps it as it is now.
    return tensor.held if isinstance(tensor, DeviceTensor) else tensor if tensor.dim() else tensor.clone()


def launch(name, kernel, args, kwargs, written=()):
    """Run a kernel on the values that its arguments hold, and record it if a graph is being captured."""
    launches[name] += name not in _ALLOCATING
    args, kwargs = each_tensor(_held, args), each_tensor(_held, kwargs)
    if context.graph:
        return context.graph.record(kernel, args, kwargs, each_tensor(_held, written))
    return kernel(*args, **kwargs)


def _check_devices(operator, name, args, kwargs):
    """Raise where CUDA refuses a tensor of the host's, and count a sync where it copies one and waits."""
    tensors = tensors_in((args, kwargs))
    on_host = [tensor for tensor in tensors if not isinstance(tensor, DeviceTensor)]
    if name in ("_to_copy", "copy_"):
        non_blocking = kwargs.get("non_blocking") or (len(args) > 2 and args[2])
        if (bool(on_host) != (kwargs.get("device") == CPU)) and not non_blocking:
            sync("copy")
    elif name in _INDEXING and isinstance(args[0], DeviceTensor):
        indices, values = tensors_in(args[1]), tensors_in(args[2:])
        has_mask, host_values = any(i.dtype == torch.bool for i in indices), [v for v in values if v.is_cpu]
        if any(value.dim() for value in host_values):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {operator} got cuda:0 and cpu")
        is_masked_fill = has_mask and len(indices) == len(on_host) == len(host_values) == 1
        if (has_mask or on_host) and not is_masked_fill:
            sync("indexing")
    elif len(on_host) < len(tensors) and any(tensor.dim() for tensor in on_host):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {operator} got cuda:0 and cpu")
    elif _result_depends_on_values(operator) and kwargs.get("output_size") is None:
        sync(name)


@cache
def _result_depends_on_values(operator):
    return bool({torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & set(operator.tags))


def _written(operator, args, kwargs):
    given = dict(zip((argument.name for argument in operator._schema.arguments), args, strict=False)) | kwargs
    return tensors_in([given.get(a.name) for a in operator._schema.arguments if a.alias_info and a.alias_info.is_write])


def _in_float32(product, *factors, **scales):
    """As tensor cores do. Most processors would emulate bfloat16, slowly."""
    if len({factor.dtype for factor in factors}) > 1:
        raise RuntimeError(f"{product} expected its factors to have the same dtype")
    return product(*(factor.float() for factor in factors), **scales).bfloat16()


def dispatch(operator, *args, **kwargs):
    """Run any of torch's operators that reads from the device or makes a tensor there."""
    start()
    name, target = operator.overloadpacket.__name__, kwargs.get("device")
    if operator.is_view:
        return each_tensor(DeviceTensor, operator(*each_tensor(_held, args), **kwargs))
    if operator is aten._pack_padded_sequence.default:  # It reads the lengths on the host, and calls other operators.
        return operator._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args)
    _check_devices(operator, name, args, kwargs)
    if torch.Tag.nondeterministic_seeded in operator.tags and context.random.capturing and not context.graph:
        raise RuntimeError("Offset increment outside graph capture encountered unexpectedly.")
    written = _written(operator, args, kwargs) if operator._schema.is_mutable else []
    if torch.Tag.inplace_view in operator.tags:
        operator(*each_tensor(_held, args), **kwargs)
    else:
        emulated = operator in _PRODUCTS and args[0].dtype == torch.bfloat16
        kernel = partial(_in_float32, operator) if emulated else operator
        result = launch(name, kernel, args, kwargs | ({"device": CPU} if target else {}), written)
        if not written:
            return result if target == CPU else each_tensor(DeviceTensor, result)
    for tensor in written:
        if isinstance(tensor, DeviceTensor) and (tensor.shape, tensor.stride()) != (
            tensor.held.shape,
            tensor.held.stride(),
        ):
            tensor.data = DeviceTensor(tensor.held)
    return None if not operator._schema.returns else written[0] if len(written) == 1 else tuple(written)
