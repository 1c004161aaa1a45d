"""A pretend CUDA device: the CPU's arithmetic under CUDA's rules, with counts of its transfers and waits.

It enforces that an operator's tensors are on one device, that NumPy cannot read them, that a copy to the CPU is not
read before a wait, and that a graph's capture neither computes nor waits. A graph replays its operators at the
addresses that it captured. It cannot show which kernels exist, how they round, or how fast they are.

A tensor is on GPU n if its storage is marked so. Below Python that device is called cpu:n+1, and the CPU cpu:0.
"""

import contextlib
import os
import sys
import types
from collections import Counter

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from rlrun.kernels import schemas, validation
from rlrun.kernels.guards import origins, tracer
from rlrun.kernels.trees import map_tensors, tensors_in

Base = torch._C.TensorBase
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
TAKE_CPU_SCALARS = {"where", "fill_", "masked_fill", "masked_fill_", "minimum", "maximum", "lerp_", "add_", "mul_"}
WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "_linalg_check_errors", "_linalg_eigh"}


def storage_of(tensor):
    with torch._C.DisableTorchFunction():
        return Base.untyped_storage(tensor)


def gpu_of(tensor):
    """The number of a tensor's GPU, or None."""
    with torch._C.DisableTorchFunction():
        return getattr(storage_of(tensor), "gpu", None) if tensor.layout == torch.strided else None


def device_of(gpu):
    return torch.device("cpu") if gpu is None else torch.device("cuda", gpu)


class Machine:
    """The state of the pretend GPUs. `counts` has uploads, downloads, their bytes, waits, kernels and replays."""

    def __init__(self, gpus, free_bytes):
        self.gpus, self.free_bytes = gpus, free_bytes
        self.counts = Counter()
        self.tamper = lambda name, result: result  # for a test to make a kernel wrong, or fail
        self.current, self.sync_debug_mode, self.on_side_stream = 0, 0, False
        self.capturing = None
        self.generator, self.generator_is_stuck = torch.Generator(), False
        self.ambient = None  # the GPU of the call under way, where the tensors go that PyTorch makes for itself
        self.latest = None  # that of the last operator, which serves in a backward pass
        self.arriving = []  # copies to the CPU that have not been waited for

    def count(self):
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        return self.gpus if listed is None else len([name for name in listed.split(",") if name])

    def number(self, device):
        """The GPU that a device stands for, or None."""
        if (device := torch.device(device)).type != "cuda":
            return None
        if (number := self.current if device.index is None else device.index) >= self.count():
            raise RuntimeError("CUDA error: invalid device ordinal")
        return number

    def disguised(self, device):
        if torch.device(device).type == "meta" or (torch.device(device).type == "cpu" and torch.device(device).index):
            return device
        return torch.device("cpu", 0 if (gpu := self.number(device)) is None else gpu + 1)

    def wait(self):
        if self.capturing:
            self.capturing.is_broken = True
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        if self.sync_debug_mode:
            raise RuntimeError("called a synchronizing CUDA operation")
        self.counts["waits"] += 1
        self.arriving.clear()

    def transfer(self, source, target, non_blocking):
        if gpu_of(source) is not None and gpu_of(target) is not None:
            return
        way, on_cpu = ("upload", source) if gpu_of(source) is None else ("download", target)
        if on_cpu.numel():
            self.counts.update({f"{way}s": 1, f"{way}_bytes": on_cpu.nbytes})
            if not (non_blocking and getattr(storage_of(on_cpu), "pinned", False)):
                self.wait()
            elif way == "download":
                self.arriving.append(storage_of(on_cpu))

    def run(self, func, args, kwargs):
        """A kernel. Its random numbers are not those of the CPU's generator."""
        if torch.Tag.nondeterministic_seeded not in func.tags or kwargs.get("generator") is not None:
            return self.tamper(schemas.name_of(func), func(*args, **kwargs))
        if self.generator_is_stuck and not self.capturing:
            raise RuntimeError("Offset increment outside graph capture encountered unexpectedly.")
        own = torch.get_rng_state()
        torch.set_rng_state(self.generator.get_state())
        try:
            return func(*args, **kwargs)
        finally:
            self.generator.set_state(torch.get_rng_state())
            torch.set_rng_state(own)


class Kernels(TorchDispatchMode):
    def __init__(self, machine):
        super().__init__()
        self.machine = machine

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self.dispatch(func, schemas.name_of(func), args, kwargs or {})

    def dispatch(self, func, name, args, kwargs):
        machine, inputs = self.machine, tensors_in((args, kwargs))
        if name.startswith("rlrun::") and name != "rlrun::kernel":  # Its Python has a GPU's rules too.
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        if not name.startswith("prim::") and schemas.is_composite(func):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if name == "set_" or schemas.is_view(func) or any(tensor.is_meta for tensor in inputs):
            return func(*args, **kwargs)
        gpus = {gpu_of(tensor) for tensor in inputs} - {None}
        gpu = next(iter(gpus), None)
        if gpus or any(tensor.ndim for tensor in inputs):
            machine.latest = gpu
        if "device" in schemas.by_name(func, args, kwargs):
            asked = kwargs.get("device")
            if asked is not None and asked.type == "meta":
                return func(*args, **kwargs)
            if asked is not None and asked.index is not None:
                gpu = asked.index - 1 if asked.index else None
            elif not inputs:
                is_in_backward = torch._C._current_graph_task_id() != -1
                gpu = machine.latest if is_in_backward else machine.ambient
            kwargs = (
                kwargs | {"device": torch.device("cpu")} | ({"pin_memory": False} if "pin_memory" in kwargs else {})
            )
        if not gpus and gpu is None:
            return func(*args, **kwargs)
        if name not in ("copy_", "_to_copy"):
            self.check_devices(func, name, inputs, gpus)
        if machine.capturing:
            machine.capturing.keep(schemas.written(func, schemas.by_name(func, args, kwargs)))
        result = machine.run(func, args, kwargs)
        machine.counts["kernels"] += 1
        for tensor in tensors_in(result):
            if not any(tensor is each for each in inputs):
                storage_of(tensor).gpu = gpu
        if name == "copy_":
            machine.transfer(args[1], args[0], non_blocking=any((*args[2:], kwargs.get("non_blocking"))))
        elif name == "_to_copy":
            storage_of(result).pinned = gpu is None and bool(kwargs.get("non_blocking"))
            machine.transfer(args[0], result, kwargs.get("non_blocking"))
        if machine.capturing:
            machine.capturing.note(func, args, kwargs, result)
        return result

    def check_devices(self, func, name, inputs, gpus):
        on_cpu = [tensor for tensor in inputs if gpu_of(tensor) is None]
        if name in INDEXING:
            indices = inputs[1:] if name == "index" else inputs[1:-1]
            has_values_on_cpu = name != "index" and gpu_of(inputs[-1]) is None and inputs[-1].ndim
            is_allowed = gpu_of(inputs[0]) is not None and not has_values_on_cpu
            if is_allowed and (on_cpu or any(index.dtype == torch.bool for index in indices)):
                self.machine.wait()
        else:
            takes_scalars = torch.Tag.pointwise in func.tags or name in TAKE_CPU_SCALARS
            is_written = name.endswith("_") and gpu_of(inputs[0]) is None
            is_allowed = not (on_cpu and gpus) or (takes_scalars and not is_written and not any(t.ndim for t in on_cpu))
        if len(gpus) > 1 or not is_allowed:
            raise RuntimeError(f"Expected all tensors to be on the same device, but found at least two ({name})")
        if name in WAITING:
            self.machine.wait()


class Functions(TorchFunctionMode):
    def __init__(self, machine):
        super().__init__()
        self.machine = machine

    def __torch_function__(self, func, types, args=(), kwargs=None):
        machine, kwargs = self.machine, dict(kwargs or {})
        gpu = next((gpu for gpu in map(gpu_of, tensors_in((args, kwargs))) if gpu is not None), None)
        if func in (Tensor.numpy, Tensor.__array__):
            if gpu is not None:
                raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
            assert all(each is not storage_of(args[0]) for each in machine.arriving), "read before the GPU wrote it"
        if gpu is not None and func is Tensor.tolist:
            machine.transfer(args[0], torch.empty(args[0].shape), non_blocking=False)
            with _disable_current_modes():
                return func(*args)
        if isinstance(func, torch._ops.OpOverload):  # a recorded operator, which was seen to be the GPU's
            gpu = machine.current
        elif kwargs.get("device") is not None:
            kwargs["device"] = machine.disguised(kwargs["device"])
            gpu = kwargs["device"].index - 1 if getattr(kwargs["device"], "index", 0) else None
        makes_literal = func in (torch.tensor, torch.as_tensor, Tensor.new_tensor) and not isinstance(args[-1], Tensor)
        if makes_literal and gpu is not None:
            with _disable_current_modes():
                on_cpu = func(*args, **kwargs | {"device": "cpu"})
                storage_of(literal := on_cpu.detach().clone()).gpu = gpu
            machine.transfer(on_cpu, literal, non_blocking=False)
            return torch.ops.aten.lift_fresh(literal).requires_grad_(on_cpu.requires_grad)
        outer, machine.ambient = machine.ambient, gpu
        try:
            result = func(*args, **kwargs)
        finally:
            machine.ambient = outer
        if func is Tensor.__deepcopy__:
            storage_of(result).gpu = gpu_of(args[0])
        return result


def graph_class(machine):
    class Graph:
        def capture_begin(self, pool=None, capture_error_mode="global"):
            assert machine.on_side_stream, "CUDA graphs must be captured on a non-default stream."
            self.kernels, self.before, self.is_broken = [], [], False
            self.generator_state, machine.capturing = machine.generator.get_state(), self

        def keep(self, written):
            self.before += [(tensor.detach(), tensor.detach().clone()) for tensor in written]

        def note(self, func, args, kwargs, result):
            # A number on the CPU is read now. Everything else is read at its address.
            fixed = map_tensors(lambda t: t.clone() if gpu_of(t) is None and not t.ndim else t.detach(), (args, kwargs))
            self.kernels.append((func, *fixed, [tensor.detach() for tensor in tensors_in(result)]))

        def capture_end(self):
            machine.capturing, machine.generator_is_stuck = None, self.is_broken
            machine.generator.set_state(self.generator_state)
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                for tensor, values in reversed(self.before):
                    tensor.copy_(values)
            if self.is_broken:
                raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

        def replay(self):
            machine.counts["replays"] += 1
            with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
                for func, args, kwargs, places in self.kernels:
                    for place, value in zip(places, tensors_in(machine.run(func, args, kwargs)), strict=True):
                        if place.data_ptr() != value.data_ptr():
                            place.copy_(value)

    return Graph


def tensor_methods(machine):
    def to(self, *args, copy=False, **kwargs):
        device, dtype, non_blocking, memory_format = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor):
            device = args[0].device
        options = {"dtype": dtype, "non_blocking": non_blocking, "copy": copy, "memory_format": memory_format}
        with torch._C.DisableTorchFunction():
            if device is None or (
                device.type != "meta" and not self.is_meta and machine.number(device) == gpu_of(self)
            ):
                return Base.to(self, **options)
            return Base.to(self, device=machine.disguised(device), **options | {"copy": True})

    def pin_memory(self):
        storage_of(pinned := self.clone()).pinned = True
        return pinned

    def device(self):
        with torch._C.DisableTorchFunction():
            return Base.device.__get__(self) if self.is_meta else device_of(gpu_of(self))

    return {
        "to": to,
        "cpu": lambda self: to(self, "cpu"),
        "cuda": lambda self, device=None: to(self, torch.device("cuda", device) if type(device) is int else "cuda"),
        "pin_memory": pin_memory,
        "device": property(device),
        "is_cuda": property(lambda self: gpu_of(self) is not None),
        "is_cpu": property(lambda self: device(self).type == "cpu"),
    }


def cuda_functions(machine):
    @contextlib.contextmanager
    def setting(name, value):
        before = getattr(machine, name)
        setattr(machine, name, value)
        try:
            yield
        finally:
            setattr(machine, name, before)

    stream, generator = types.SimpleNamespace(synchronize=machine.wait), machine.generator
    return {
        "is_available": lambda: machine.count() > 0,
        "is_initialized": lambda: True,
        "device_count": machine.count,
        "current_device": lambda: machine.current,
        "device": lambda at: setting("current", machine.number(f"cuda:{at}" if type(at) is int else at)),
        "get_device_name": lambda device=None: "Pretend GPU",
        "get_device_capability": lambda device=None: (9, 0),
        "is_bf16_supported": lambda *args, **kwargs: True,
        "mem_get_info": lambda device=None: (machine.free_bytes, machine.free_bytes),
        "memory_reserved": lambda device=None: 0,
        "synchronize": lambda device=None: machine.wait(),
        "current_stream": lambda device=None: stream,
        "Stream": lambda index: stream,
        "stream": lambda stream: setting("on_side_stream", True),
        "CUDAGraph": graph_class(machine),
        "graph_pool_handle": object,
        "get_sync_debug_mode": lambda: machine.sync_debug_mode,
        "set_sync_debug_mode": lambda mode: setattr(machine, "sync_debug_mode", mode),
        "default_generators": (generator,) * machine.gpus,
        "manual_seed_all": generator.manual_seed,
        "get_rng_state": lambda device=None: generator.get_state(),
        "set_rng_state": lambda state, device=None: generator.set_state(state),
        "get_rng_state_all": lambda: [generator.get_state()] * machine.count(),
        "set_rng_state_all": lambda states: [generator.set_state(state) for state in states],
    }


@contextlib.contextmanager
def pretend_cuda(gpus=1, free_bytes=2**33):
    """Within the block this process, and any that it forks, has `gpus` pretend GPUs. Yields their `Machine`."""
    from rlrun.kernels.cuda import program

    machine, autocast = Machine(gpus, free_bytes), torch.autocast
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        for name, value in tensor_methods(machine).items():
            patch.setattr(Tensor, name, value)
        for name, value in cuda_functions(machine).items():
            patch.setattr(torch.cuda, name, value)
        patch.setattr(torch.UntypedStorage, "device", property(lambda self: device_of(getattr(self, "gpu", None))))
        patch.setattr(torch.backends.cuda, "is_built", lambda: True)
        patch.setattr(torch.distributed, "is_nccl_available", lambda: False)
        patch.setattr(torch, "autocast", lambda kind, *args, **kwargs: autocast("cpu", *args, **kwargs))
        # The guards must take this module for a part of PyTorch, and not for a user's code.
        patch.setattr(tracer, "_UNWATCHED", (*tracer._UNWATCHED, __name__))
        patch.setattr(validation, "_DISPATCHING", (*validation._DISPATCHING, __name__))
        patch.setattr(origins, "_TRUSTED_PACKAGES", {*origins._TRUSTED_PACKAGES, __name__})
        program._side_stream.cache_clear()
        with Functions(machine), Kernels(machine):
            yield machine


if __name__ == "__main__":  # python pretend_cuda.py GPUS ARGUMENTS runs `rlrun ARGUMENTS` on a pretend machine.
    import pretend_cuda as module

    from rlrun.cli import main

    with module.pretend_cuda(int(sys.argv[1])):
        sys.exit(main(sys.argv[2:]))
