"""Runs a Python program as if the machine had a CUDA GPU, to find the faults that CPU tensors hide.

    python test/simulated_gpu.py SCRIPT|-m MODULE [ARGUMENT...]

A tensor on `cuda` wraps one on the CPU, which does the arithmetic. PyTorch treats it as CUDA's, autocast included.
Like a real one it has no `.numpy()`, does not mix with the host's tensors, and has no integer matrix product. It
divides by a number through the reciprocal, and breaks ties in another order than the CPU. Times mean nothing here,
and there is no backward pass. It patches PyTorch for good, so it needs a process of its own.
"""

import ctypes
import runpy
import sys
import threading
from collections import Counter
from functools import cache
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
PRODUCTS = {aten.mm, aten.bmm, aten.addmm, aten.baddbmm, aten.mv, aten.addmv, aten.dot}
WAITING = {aten._local_scalar_dense, aten.nonzero, aten.bincount, aten._unique2, aten.unique_consecutive}
WAITING |= {aten.unique_dim, aten.repeat_interleave, aten.masked_select, aten.equal}
FREE = {aten.empty, aten.new_empty, aten.empty_like, aten.empty_strided, aten._unsafe_view}

# Operations, how many of them make the host wait for the GPU, and the bytes that cross each way.
tally = Counter()


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        self = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=CUDA
        )
        self.held = held
        return self

    def __repr__(self):
        return f"OnGpu({self.held})"

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def backward(self):
        """PyTorch's engine needs a real GPU's streams, so the weights that it would reach get gradients of zero."""
        pending, seen = [self.grad_fn], {None}
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                pending += [before for before, _ in node.next_functions]
                if hasattr(node, "variable"):
                    node.variable.grad = torch.zeros_like(node.variable)

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        return _run(operation, arguments, keywords or {})


class Gpu(TorchDispatchMode):
    """Sees the operations that make a tensor from none."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # it takes a second to import

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        if _is_composite(operation):
            with self:
                return operation._op_dk(COMPOSITE, *arguments, **keywords or {})
        return _run(operation, arguments, keywords or {})


@cache
def _is_composite(operation):
    return operation.namespace == "aten" and torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), COMPOSITE)


def _each(change, value):
    if isinstance(value, (list, tuple)):
        return type(value)([_each(change, item) for item in value])
    return change(value) if isinstance(value, torch.Tensor) else value


def _run(operation, arguments, keywords):
    given, kind, target = [], operation.overloadpacket, keywords.get("device")
    _each(given.append, [*arguments, *keywords.values()])
    wrappers = {id(tensor.held): tensor for tensor in given if isinstance(tensor, OnGpu)}
    if not wrappers and (target is None or target.type != "cuda"):
        return operation(*arguments, **keywords)

    def unwrap(tensor):
        return tensor.held if isinstance(tensor, OnGpu) else tensor

    def wrap(tensor):
        if id(tensor) in wrappers and operation._schema.is_mutable:
            return wrappers[id(tensor)]
        with torch.inference_mode(arguments[0].is_inference() if operation.is_view else tensor.is_inference()):
            return OnGpu(tensor)

    to_host = target is not None and target.type == "cpu"
    _check(operation, arguments, given, to_host)
    keywords = {key: CPU if key == "device" else _each(unwrap, value) for key, value in keywords.items()}
    result = _as_on_cuda(operation, _each(unwrap, arguments), keywords)
    if kind is aten.copy_:
        return arguments[0]
    return result if to_host else _each(wrap, result)


def _check(operation, arguments, given, to_host):
    kind = operation.overloadpacket
    on_host = [tensor for tensor in given if not isinstance(tensor, OnGpu)]
    indices = arguments[1] if kind in INDEXING and isinstance(arguments[0], OnGpu) else []
    masks = sum(index is not None and index.dtype == torch.bool for index in indices)
    tally["operations"] += not operation.is_view and kind not in FREE
    tally["waits"] += (kind in WAITING) + masks
    if kind in (aten._to_copy, aten.copy_):
        if to_host or on_host:
            down = to_host or (kind is aten.copy_ and not isinstance(arguments[0], OnGpu))
            tally.update({"waits": 1, "bytes to the host" if down else "bytes to the GPU": given[-1].nbytes})
        return
    for tensor in on_host:
        if any(tensor is index for index in indices):
            tally.update({"waits": 1, "bytes to the GPU": tensor.nbytes})
        elif tensor.dim() and "device" not in (each.name for each in operation._schema.arguments):  # as in ones_like
            raise RuntimeError(f"{operation}: expected all tensors to be on the same device, but found cuda and cpu")
    if kind in PRODUCTS and not given[-1].is_floating_point():
        raise RuntimeError(f"{operation}: not implemented on CUDA for {given[-1].dtype}")


def _as_on_cuda(operation, arguments, keywords):
    kind = operation.overloadpacket
    if kind is aten.div and not keywords and isinstance(arguments[1], (int, float)):
        return arguments[0] * (1 / arguments[1])
    if operation in (aten.sort.default, aten.topk.default) and arguments[0].dim():
        values, *others = arguments
        axis = [*others[kind is aten.topk :], -1][0]
        ordered, places = operation(values.flip(axis), *others)
        return ordered, values.shape[axis] - 1 - places
    return operation(*arguments, **keywords)


def _install_device_guard():
    """PyTorch has a dummy guard for CUDA, but puts it only in place of one that finds no GPU. A CPU build has none."""
    c10 = ctypes.CDLL(str(Path(torch.__file__).parent / "lib/libc10.so"))
    guards = (ctypes.c_void_p * 2).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")  # the CPU's, and CUDA's
    zero = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)
    finds_none = ctypes.pointer((type(zero) * 64)(*[zero] * 64))  # a C++ object whose every method returns 0
    guards[1] = ctypes.addressof(finds_none)
    torch._C._ensureCUDADeviceGuardSet()
    assert guards[1] != ctypes.addressof(finds_none)


def install():
    _install_device_guard()
    torch.__future__.set_overwrite_module_params_on_conversion(True)  # or a moved weight would lose its wrapper
    answers = {"is_available": True, "is_bf16_supported": True, "device_count": 1, "current_device": 0}
    answers |= {"get_device_capability": (9, 0), "get_device_name": "a simulated GPU", "get_rng_state": None}
    answers |= dict.fromkeys(["_lazy_init", "synchronize", "set_rng_state", "is_current_stream_capturing"])
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)

    def enter():
        torch._C._set_only_lift_cpu_tensors(True)
        Gpu().__enter__()

    def run_thread(thread, run=threading.Thread.run):
        enter()
        run(thread)

    threading.Thread.run = run_thread
    enter()


if __name__ == "__main__":
    sys.modules["simulated_gpu"] = sys.modules[__name__]  # so that the program can read the tally
    install()
    as_module = sys.argv[1] == "-m"
    del sys.argv[: 1 + as_module]
    sys.path[0] = str(Path.cwd() if as_module else Path(sys.argv[0]).resolve().parent)
    (runpy.run_module if as_module else runpy.run_path)(sys.argv[0], run_name="__main__")
