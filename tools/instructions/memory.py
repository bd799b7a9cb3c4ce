"""Cases of atomics, loads and stores. Each thread has 16 bytes of each memory to itself."""

from collections.abc import Iterator

from .cases import Case, assembly, spellings, type_of

# For a state space, the cell in it and the operand that is the cell's address.
_CELLS = {
    "global": ("global_cell", '"l"(__cvta_generic_to_global(global_cell))'),
    "shared": ("shared_cell", '"r"(u32(__cvta_generic_to_shared(shared_cell)))'),
    "generic global": ("global_cell", '"l"(global_cell)'),
    "generic shared": ("shared_cell", '"l"(shared_cell)'),
}


def _modifier(space: str) -> str:
    return "-" if space.startswith("generic") else space


def _atomic(space: str, spelling: str, kind: str) -> Case:
    """The cell starts as x0. y0 is what is returned, and y1 what is left."""
    cell, address = _CELLS[space]
    if spelling.startswith("red"):
        code = assembly(f"{spelling} [%2], %1;", [], [kind] * 2, address)
    elif ".cas." in spelling:
        code = assembly(f"{spelling} %0, [%4], %2, %3;", [kind], [kind] * 3, address)
    else:
        code = assembly(f"{spelling} %0, [%3], %2;", [kind], [kind] * 2, address)
    code = f"{cell}[0] = x0; {code} y1 = {cell}[0];"
    return Case(f"{spelling} on {space}", [kind] * 3, code)


def atomics() -> Iterator[Case]:
    sums = "add.f32 add.f64 add.noftz.f16 add.noftz.f16x2 add.noftz.bf16 add.noftz.bf16x2"
    integers = [
        *spellings("and or xor", "b32 b64"),
        *spellings("min max", "u32 s32 u64 s64"),
        *spellings("add.u32 add.s32 add.u64 inc.u32 dec.u32"),
    ]
    exchanges = "exch.b32 exch.b64 cas.b16 cas.b32 cas.b64"
    for space in _CELLS:
        operations = "add.f32 add.u32" if "generic" in space else " ".join([sums, *integers])
        for spelling in [
            *spellings("atom red", _modifier(space), operations),
            *spellings("atom", _modifier(space), exchanges),
        ]:
            yield _atomic(space, spelling, type_of(spelling))
    for spelling in spellings("atom", "relaxed.cta acquire.gpu acq_rel.sys", "global.add.u32"):
        yield _atomic("global", spelling, "u32")


def _registers(prefix: str, count: int, first: int = 0) -> str:
    return "{" + ", ".join(f"{prefix}{first + number}" for number in range(count)) + "}"


def vector_atomics() -> Iterator[Case]:
    """The cell starts as x0 and x2, and the operand is x1 and x3."""
    halves = [
        *spellings("v2 v4 v8", "f16 bf16"),
        *spellings("v2 v4", "f16x2 bf16x2"),
    ]
    operations = [
        *spellings("add", "v2 v4", "f32"),
        *spellings("add min max", "noftz", " ".join(halves)),
    ]
    for spelling in spellings("atom red", "global", " ".join(operations)):
        *_, vector, type = spelling.split(".")
        count, bits = int(vector[1]), 16 if type.endswith("16") else 32
        each, elements = 64 // bits, _registers("d", count)
        low, high = _registers("d", each), _registers("d", each, first=each)
        old = "" if spelling.startswith("red") else f"{elements}, "
        text = f"{{ .reg .b{bits} d<8>; mov.b64 {low}, %3; mov.b64 {high}, %5;"
        text += f" {spelling} {old}[%6], {elements}; mov.b64 %0, {low}; mov.b64 %1, {high}; }}"
        code = assembly(text, ["b64"] * 2, ["b64"] * 4, _CELLS["global"][1])
        before = "global_cell[0] = x0; global_cell[1] = x2;"
        after = "y0 = 3 * y0 + global_cell[0]; y1 = 3 * y1 + global_cell[1];"
        kind = f"{type.removesuffix('x2')}_in_64"
        yield Case(spelling, [kind] * 4, f"{before} {code} {after}")


def accesses() -> Iterator[Case]:
    """The cell starts as x0 and x1."""
    for space, (cell, address) in _CELLS.items():
        before, after = f"{cell}[0] = x0; {cell}[1] = x1;", f"y0 = {cell}[0]; y1 = {cell}[1];"
        types = "s8 u32" if "generic" in space else "b8 u8 s8 u16 s16 u32 s32 f32 u64 f64"
        for spelling in spellings(_modifier(space), types):
            type = type_of(spelling)
            width = int(type[1:])
            for register in [width] if type[0] == "f" else [r for r in (16, 32, 64) if r >= width]:
                kind, name = f"any{register}", f"{spelling} with {register} bits on {space}"
                code = assembly(f"ld.{spelling} %0, [%1 + {width // 8}];", [kind], [], address)
                yield Case(f"ld.{name}", ["any64"] * 2, f"{before} {code}")
                text = f"st.{spelling} [%3 + {width // 8}], %2;"
                inputs = ["any64", "any64", kind]
                code = assembly(text, [], inputs, address)
                yield Case(f"st.{name}", inputs, f"{before} {code} {after}")

        # A vector is loaded, and stored backwards. y0 gets its last element too, as extended.
        for spelling in spellings(
            _modifier(space), "v2.s8 v4.u8 v2.u16 v4.s16 v2.u32 v4.s32 v2.u64"
        ):
            count = int(spelling.split(".")[-2][1])
            bits = 64 if spelling.endswith("64") else 32
            backwards = ", ".join(f"d{number}" for number in reversed(range(count)))
            text = f"{{ .reg .b{bits} d<4>; ld.{spelling} {_registers('d', count)}, [%1];"
            text += f" st.{spelling} [%1], {{{backwards}}}; mov.b{bits} %0, d{count - 1}; }}"
            code = assembly(text, [f"b{bits}"], [], address)
            code = f"{before} {code} y0 = 3 * y0 + {cell}[0]; y1 = {cell}[1];"
            yield Case(f"ld and st.{spelling} on {space}", ["any64"] * 2, code)
