"""The simulator's runtime library, and its memory."""

import contextlib
import ctypes
import functools
import weakref
from collections.abc import Iterator

import torch

from course_utils._host.errors import KernelError, Reason
from course_utils._simulator.library import runtime_library


@functools.cache
def runtime() -> ctypes.CDLL:
    library, size = ctypes.CDLL(str(runtime_library())), ctypes.c_size_t
    library.sim_allocate_tensor.argtypes = [ctypes.c_char_p, size, size, size]
    library.sim_allocate_tensor.restype = size
    library.sim_free_tensor.argtypes = [size]
    library.sim_add_tensor.argtypes = [ctypes.c_char_p, size, size, size]
    library.sim_add_tensor.restype = ctypes.c_uint64
    library.sim_remove_tensor.argtypes = [ctypes.c_uint64]
    library.sim_mark_input.argtypes = [size]
    library.sim_has_tensor.argtypes = [size, size]
    library.sim_has_tensor.restype = ctypes.c_bool
    library.sim_keep_from_host.argtypes = [size]
    library.sim_set_constant.argtypes = [ctypes.c_char_p, ctypes.c_double]
    library.sim_mark_unfinished.argtypes = library.sim_is_unfinished.argtypes = [size, size]
    library.sim_forget_unfinished.argtypes = [size, size]
    library.sim_set_most_filled.argtypes = [size]
    library.sim_is_unfinished.restype = ctypes.c_bool
    for taken in ("fault", "remark", "counts", "estimates"):
        getattr(library, f"sim_take_{taken}").restype = ctypes.c_char_p
    return library


def allocate(count: int, name: str, element_bytes: int, offset: int = 0) -> torch.Tensor:
    """Device memory, with so much empty space around it that an overrun cannot reach a neighbour.

    With an empty name, reports call it what the kernel does. It starts `offset` bytes into a page.
    """
    address = runtime().sim_allocate_tensor(name.encode(), count, element_bytes, offset)
    if not address:
        message = f"The simulator has no room for {count:,} more bytes. Does `ulimit -v` limit it?"
        raise KernelError(message, Reason.TOO_MUCH_WORK)
    space = (ctypes.c_uint8 * count).from_address(address)
    weakref.finalize(space, runtime().sim_free_tensor, address).atexit = False
    return torch.frombuffer(space, dtype=torch.uint8)


@contextlib.contextmanager
def on_device(name: str, address: int, nbytes: int, element_bytes: int) -> Iterator[None]:
    """Lets kernels touch this memory, and gives it a name for reports."""
    ticket = runtime().sim_add_tensor(name.encode(), address, nbytes, element_bytes)
    try:
        yield
    finally:
        runtime().sim_remove_tensor(ticket)


def mark_as_input(tensor: torch.Tensor) -> None:
    """Spares it the race checks. The caller must find out for itself whether it was written."""
    runtime().sim_mark_input(tensor.data_ptr())


def is_on_device(tensor: torch.Tensor) -> bool:
    return bool(runtime().sim_has_tensor(*_extent(tensor)))


def move_to_device(tensor: torch.Tensor) -> None:
    """Lets kernels touch its storage, where it lies, for as long as that lives."""
    storage = tensor.untyped_storage()
    if storage.nbytes() and not is_on_device(tensor):
        ticket = runtime().sim_add_tensor(b"", *_extent(tensor), tensor.itemsize)
        weakref.finalize(storage, runtime().sim_remove_tensor, ticket)


def mark_as_unfinished(tensor: torch.Tensor) -> None:
    """Its values were not all computed, so an estimate that depends on them is in doubt."""
    runtime().sim_mark_unfinished(*_extent(tensor))
    forget = runtime().sim_forget_unfinished  # or the next tensor at its address would inherit it
    weakref.finalize(tensor.untyped_storage(), forget, *_extent(tensor)).atexit = False


def is_unfinished(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and runtime().sim_is_unfinished(*_extent(tensor))


@contextlib.contextmanager
def filling_at_most(count: int) -> Iterator[None]:
    """Inside, an allocation touches no memory, and a copy of more bytes than that is left out."""
    runtime().sim_set_most_filled(count)
    try:
        yield
    finally:
        runtime().sim_set_most_filled(0)


def _extent(tensor: torch.Tensor) -> tuple[int, int]:
    return tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes()


def pin(tensor: torch.Tensor) -> None:
    """Lets both kernels and the host touch its storage."""
    storage = tensor.untyped_storage()
    if storage.nbytes():
        address = ctypes.c_void_p(storage.data_ptr())
        runtime().cudaHostRegister(address, ctypes.c_size_t(storage.nbytes()), 0)
        weakref.finalize(storage, runtime().cudaHostUnregister, address)


@contextlib.contextmanager
def in_launcher() -> Iterator[None]:
    """Around a user's host code, which a fault then leaves by a C++ exception."""
    runtime().sim_enter_launcher()
    try:
        yield
    finally:
        runtime().sim_leave_launcher()


def keep_from_host(address: int) -> None:
    """Until the launcher returns, touching that memory is a fault, if `allocate` gave it out."""
    runtime().sim_keep_from_host(address)


@contextlib.contextmanager
def device_at_work() -> Iterator[None]:
    """Around PyTorch's operators, which may touch what is kept from the host."""
    runtime().sim_begin_device_work()
    try:
        yield
    finally:
        runtime().sim_end_device_work()
