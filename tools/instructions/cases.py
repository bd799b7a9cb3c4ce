"""A case is C++ that computes the words y0 and y1 from x0 to x3. A kernel runs many cases."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .inputs import ROWS

MOST_INPUTS = 4
THREADS = 256


@dataclass(frozen=True)
class Bound:
    """How far the simulator may be from the GPU. It passes if it is within either figure."""

    type: str
    ulps: int
    absolute: float = 0


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Sequence[str]  # kinds: see inputs.column
    code: str
    bound: Bound | None = None  # with none, the bits must be the same


def spellings(*parts: str) -> Iterator[str]:
    """Each part lists its choices, and `-` leaves it out: ("add", "- ftz", "f32")."""
    for words in itertools.product(*map(str.split, parts)):
        yield ".".join(word for word in words if word != "-")


def type_of(spelling: str) -> str:
    return spelling.rpartition(".")[2]


def register_bits(kind: str) -> int:
    """Bytes, and whatever is not a type of PTX, go in registers of 32 bits."""
    if kind.endswith("64"):
        return 64
    return 16 if kind.endswith(("16", "m3x2", "m2x2")) else 32


def assembly(text: str, results: Sequence[str], inputs: Sequence[str], more: str = "") -> str:
    """%0 and so on are the results, the inputs, and then `more`. p, q and r are predicates."""

    def operand(kind: str, sign: str, value: str) -> str:
        letter = {16: "h", 32: "r", 64: "l"}[register_bits(kind)]
        return f'"{sign}{letter}"({value})'

    if re.search(r"\b[pqr]\b[,;|]", text):
        text = f"{{ .reg .pred p, q, r; {text} }}"
    written = [operand(kind, "=", f"r{place}") for place, kind in enumerate(results)]
    read = [operand(k, "", f"u{register_bits(k)}(x{place})") for place, k in enumerate(inputs)]
    operands = f"{', '.join(written)} : {', '.join(filter(None, [*read, more]))}"
    return " ".join(
        [
            *(f"u{register_bits(kind)} r{place};" for place, kind in enumerate(results)),
            f'asm volatile("{text}" : {operands} : "memory");',
            *(f"y{place} = r{place};" for place in range(len(results))),
        ]
    )


def sequence(text: str, results: str, inputs: str, name: str = "") -> Case:
    return Case(name or text, inputs.split(), assembly(text, results.split(), inputs.split()))


def instruction(spelling: str, result: str, *inputs: str, bound: Bound | None = None) -> Case:
    operands = ", ".join(f"%{place}" for place in range(1 + len(inputs)))
    return Case(spelling, inputs, assembly(f"{spelling} {operands};", [result], inputs), bound)


def of_one_type(count: int, *parts: str) -> Iterator[Case]:
    """Instructions whose result and `count` sources all have the type that they end with."""
    for spelling in spellings(*parts):
        yield instruction(spelling, *[type_of(spelling)] * (1 + count))


_HEADERS = {"library": ["cuda_bf16.h", "cuda_fp16.h", "cuda_fp8.h"]}
_SOURCE = """
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

template <class To, class From>
__device__ To bits_as(From from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// A block runs the case blockIdx.y, and a thread one row of it. The cells are the thread's own.
__global__ void answer(const u64* columns, const int* chosen, u64* answers) {
  __shared__ alignas(16) u64 cells[%(threads)d][2];
  const int row = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x %% 32;
  u64* global_cell = answers + 2 * (blockIdx.y * %(rows)d + row);
  u64* shared_cell = cells[threadIdx.x];
  const auto input = [&](int place) {
    return columns[chosen[%(inputs)d * blockIdx.y + place] * %(rows)d + row];
  };
  const u64 x0 = input(0), x1 = input(1), x2 = input(2), x3 = input(3);
  u64 y0 = 0, y1 = 0;
  switch (blockIdx.y) {
%(cases)s
  }
  global_cell[0] = y0;
  global_cell[1] = y1;
}

extern "C" void run(const int64_t* columns, const int* chosen, int64_t* answers) {
  const dim3 grid(%(rows)d / %(threads)d, %(count)d);
  answer<<<grid, %(threads)d>>>((const u64*)columns, chosen, (u64*)answers);
}
"""


def source(family: str, cases: Sequence[Case]) -> str:
    includes = [f"#include <{name}>\n" for name in ["stdint.h", *_HEADERS.get(family, [])]]
    lines = [f"    case {number}: {{ {case.code} break; }}" for number, case in enumerate(cases)]
    sizes = {"rows": ROWS, "threads": THREADS, "inputs": MOST_INPUTS, "count": len(cases)}
    return "".join(includes) + _SOURCE % {"cases": "\n".join(lines), **sizes}
