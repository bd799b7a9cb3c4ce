"""Python's side of the simulator's runtime: its memory, and its reports of faults."""

import contextlib
import ctypes
import functools
import mmap
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import torch

from .._build import toolchain
from .._build.sources import quote_line
from .._errors import KernelError
from .compilation import runtime_library

MARGIN_BYTES = 256 << 20


class _Fault(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_char_p),
        ("message", ctypes.c_char * 512),
        ("in_kernel", ctypes.c_bool),
        ("thread", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("depth", ctypes.c_int),
        ("return_addresses", ctypes.c_size_t * 32),
    )


class _LoadedAt(ctypes.Structure):  # Dl_info
    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("rest", ctypes.c_void_p * 2))


@functools.cache
def _runtime() -> ctypes.CDLL:
    runtime = ctypes.CDLL(str(runtime_library()))
    runtime.sim_push_tensor.argtypes = [ctypes.c_char_p, *[ctypes.c_size_t] * 3]
    runtime.sim_take_fault.restype = ctypes.POINTER(_Fault)
    return runtime


def isolated_bytes(count: int) -> torch.Tensor:
    """Memory with so much empty space around it that an overrun cannot reach a neighbour."""
    space = mmap.mmap(-1, count + 2 * MARGIN_BYTES, flags=mmap.MAP_PRIVATE)
    return torch.frombuffer(space, dtype=torch.uint8, count=count, offset=MARGIN_BYTES)


@contextlib.contextmanager
def on_device(name: str, address: int, nbytes: int, element_bytes: int) -> Iterator[None]:
    """Lets kernels touch this memory, and gives it a name for reports."""
    label = name.encode()  # the runtime keeps only a pointer to it
    _runtime().sim_push_tensor(label, address, nbytes, element_bytes)
    try:
        yield
    finally:
        _runtime().sim_pop_tensor()


def raise_any_fault(library: Path, sources: dict[str, str]) -> None:
    pointer = _runtime().sim_take_fault()
    if not pointer:
        return
    fault = pointer.contents
    message = fault.message.decode(errors="replace")
    if fault.in_kernel:
        message = f"Thread {_index(fault.thread)} of block {_index(fault.block)} {message}"
    lines = _source_lines(fault.return_addresses[: fault.depth], library, sources)
    raise KernelError("\n    ".join([f"{message}.", *lines]), fault.kind.decode())


def _index(xyz: "ctypes.Array[ctypes.c_uint]") -> str:
    return str(tuple(xyz)) if any(xyz[1:]) else str(xyz[0])


def _source_lines(return_addresses: list[int], library: Path, sources: dict[str, str]) -> list[str]:
    """The innermost line of the learner's own, and the cell's line if that one is in a header."""
    offsets = []
    for address in return_addresses:
        loaded = _LoadedAt()
        ctypes.CDLL(None).dladdr(ctypes.c_size_t(address), ctypes.byref(loaded))
        # A library that was loaded while it was being built goes by that folder's longer name.
        if loaded.file and library.parent.name in os.fsdecode(loaded.file):
            offsets.append(hex(address - 1 - loaded.base))
    if not offsets:
        return []
    command = [toolchain.addr2line(), "--inlines", "--exe", str(library), *offsets]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    places = [
        (name, int(number))
        for file, number in re.findall(r"^(.*):(\d+)", listing, re.MULTILINE)
        for name in sources
        if f"/{file}".endswith(f"/{name.lstrip('/')}")
    ]
    in_cell = [place for place in places if place[0] == "cell"]
    return [quote_line(sources, *place) for place in dict.fromkeys(places[:1] + in_cell[:1])]
