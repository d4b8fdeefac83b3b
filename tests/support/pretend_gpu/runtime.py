"""The pretend GPU's side of `torch.cuda`: streams, CUDA graphs, the random generator and cuDNN's recurrent layers."""

from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count
from types import SimpleNamespace

import torch

from pretend_gpu.device import DeviceTensor, aten, context, dispatch, each_tensor, launch, start, sync, tensors_in

MEMORY = 78 * 2**30
# The operators that reach the device with no tensor of its among their arguments. The other factories call these.
_FACTORIES = (
    aten._to_copy.default,
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
)
_LIBRARY = torch.library.Library("aten", "IMPL")
_pools, _stream_of_pool = count(), {}


class Stream:
    """All work is done at once, so there is nothing to order."""

    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        start()

    def synchronize(self):
        sync("synchronize")

    def is_capturing(self):
        return context.graph is not None


class Graph:
    """A CUDA graph: its kernels run again on the very same memory, with Python's numbers as they were."""

    def __init__(self):
        self.kernels, self.overwritten, self.spoilt = [], [], False

    def record(self, kernel, args, kwargs, written):
        self.overwritten += [(tensor.detach(), tensor.clone()) for tensor in written]
        result = kernel(*args, **kwargs)
        # Aliases keep the shapes as they are now.
        self.kernels.append((kernel, *each_tensor(torch.detach, (args, kwargs, [] if written else tensors_in(result)))))
        return result

    @torch.no_grad()
    def replay(self):
        start()
        for kernel, args, kwargs, outputs in self.kernels:
            for output, value in zip(outputs, tensors_in(kernel(*args, **kwargs)), strict=False):
                output.copy_(value)

    def __del__(self):
        if context.graph:
            context.graph.spoilt = True


@contextmanager
def _capture(graph, pool=None, stream=None):
    """`torch.cuda.graph`. As before torch 2.13, a spoilt capture leaves the random generator unusable."""
    sync("capture")
    if pool is not None and _stream_of_pool.setdefault(pool, stream) is not stream:
        raise RuntimeError("CUDA graphs share the memory of a pool only if they are captured on one stream")
    context.graph, context.random.capturing = graph, True
    try:
        yield
    finally:
        context.graph, context.random.capturing = None, graph.spoilt
        while graph.overwritten:  # A real capture runs nothing.
            torch.Tensor.copy_(*graph.overwritten.pop())
        if graph.spoilt:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")


class _Generator:
    """The numbers themselves come from the CPU's generator."""

    def clone_state(self):
        return SimpleNamespace(capturing=False)

    def graphsafe_set_state(self, state):
        context.random = state


def _on_values(function, template, *values):
    """Call a function on `template`, with these values for its tensors on the device."""
    values = iter(values)
    return function(*each_tensor(lambda t: next(values) if isinstance(t, DeviceTensor) else t, template))


def _gradients(forward, inputs, grads):
    with torch.enable_grad(), torch._C._PreserveDispatchKeyGuard():
        torch._C._dispatch_tls_set_dispatch_key_excluded(torch._C.DispatchKey.AutogradFunctionality, False)
        inputs = [tensor.detach().requires_grad_() for tensor in inputs]
        return torch.autograd.grad(forward(*inputs), inputs, grads)


class _Cudnn(torch.autograd.Function):
    @staticmethod
    def forward(ctx, name, kernel, training, *inputs):
        ctx.name, ctx.kernel, ctx.training = name, kernel, training
        ctx.save_for_backward(*inputs)
        return each_tensor(DeviceTensor, launch(name, kernel, inputs, {}))

    @staticmethod
    def backward(ctx, *grads):
        if not ctx.training:
            raise RuntimeError("cudnn RNN backward can only be called in training mode")
        found = launch(f"{ctx.name}_backward", partial(_gradients, ctx.kernel), (ctx.saved_tensors, grads), {})
        return None, None, None, *each_tensor(DeviceTensor, found)


def _recurrent(layer, *args):
    """`torch.gru` or `torch.lstm` as one launch, whose name says if cuDNN may round its products to TF32."""
    floats = [tensor for tensor in tensors_in(args) if tensor.is_floating_point()]
    if not any(tensor.is_cuda for tensor in floats):
        return layer(*args)
    if len({(tensor.device, tensor.dtype) for tensor in floats}) > 1:
        raise RuntimeError("Input and parameter tensors are not at the same device, or of the same dtype")
    name = "cudnn_rnn_tf32" if torch.backends.cudnn.rnn.fp32_precision == "tf32" else "cudnn_rnn"
    training = args[-2] if isinstance(args[1], torch.Tensor) and args[1].is_cpu else args[-3]
    return _Cudnn.apply(name, partial(_on_values, layer, args), training, *floats)


def _answering(value):
    def answer(*args, **kwargs):
        start()
        return value

    return answer


def install():
    for operator in _FACTORIES:
        _LIBRARY.impl(operator, partial(dispatch, operator), "CUDA")
    answers = dict.fromkeys(["_lazy_init", "get_rng_state", "set_rng_state", "reset_peak_memory_stats", "set_device"])
    answers |= dict.fromkeys(["memory_reserved", "memory_allocated", "max_memory_allocated", "current_device"], 0)
    answers |= {"is_bf16_supported": True, "mem_get_info": (MEMORY, MEMORY), "get_device_name": "a pretend GPU"}
    answers |= {"current_stream": Stream()}
    vars(torch.cuda).update(
        {name: _answering(value) for name, value in answers.items()},
        is_available=lambda: True,
        device_count=lambda: 1,
        device=nullcontext,
        stream=nullcontext,
        synchronize=lambda device=None: sync("synchronize"),
        set_sync_debug_mode=partial(setattr, context, "sync_mode"),
        Stream=Stream,
        CUDAGraph=Graph,
        graph=_capture,
        graph_pool_handle=lambda: next(_pools),
        is_current_stream_capturing=lambda: context.graph is not None,
        default_generators=(_Generator(),),
    )
    torch.accelerator.synchronize, torch.accelerator.current_stream = torch.cuda.synchronize, torch.cuda.current_stream
    torch.Tensor.pin_memory = lambda tensor: (start(), tensor.clone())[1]
    torch._VF.gru, torch._VF.lstm = partial(_recurrent, torch.gru), partial(_recurrent, torch.lstm)
    torch.backends.cudnn.is_acceptable = lambda _: False  # So a recurrent layer leaves its weights where they are.
    # `Module.to` must make new parameters, since a plain one can't take on a subclass's data.
    torch._has_compatible_shallow_copy_type = lambda input, from_: (
        input is from_ or not (input.is_cuda or from_.is_cuda)
    )
    torch._C._set_only_lift_cpu_tensors(True)  # So `torch.tensor(..., device="cuda")` copies by way of an operator.
    torch.autograd.set_multithreading_enabled(False)
