"""Cases in which the lanes of a warp exchange values."""

from collections.abc import Iterator

from .cases import Case, assembly, sequence, spellings, type_of

# Which lanes take part together. x3 is a random set, and `pairs` keeps neighbours together.
_MASKS = {
    "all": "~0u",
    "some": "u32(x3)",
    "pairs": "u32(x3 & 0x55555555) * 3",
    "halves": "lane < 16 ? 0xffffu : 0xffff0000u",
    "split": "x3 >> lane & 1 ? u32(x3) : ~u32(x3)",
}


def _among(lanes: str, name: str, text: str, *inputs: str) -> Case:
    """The results are %0 and %1, and MASK stands for the lanes."""
    text = text.replace("MASK", f"%{2 + len(inputs)}")
    code = assembly(text, ["u32", "u32"], inputs, more='"r"(mask)')
    kinds = [*inputs, *["b32"] * (3 - len(inputs)), "lanes"]
    whole = f"const u32 mask = {_MASKS[lanes]}; if (mask >> lane & 1) {{ {code} }}"
    return Case(f"{name} among {lanes}", kinds, whole)


def shuffles() -> Iterator[Case]:
    def shuffle(lanes: str, mode: str, source: str, bounds: str) -> Case:
        text = f"shfl.sync.{mode}.b32 %0|p, %2, {source}, {bounds}, MASK; selp.u32 %1, 1, 0, p;"
        name = f"shfl.sync.{mode} {source}, {bounds}"
        return _among(lanes, name, text, "any32", "below_70", "below_8192")

    for mode in ["up", "down", "bfly", "idx"]:
        yield shuffle("all", mode, "%3", "%4")
        for width in [32, 8, 1]:
            bounds = hex((32 - width) << 8 | (0 if mode == "up" else 31))
            yield shuffle("all", mode, "%3", bounds)
            yield shuffle("all", mode, "3", bounds)
        yield shuffle("halves", mode, "5", "0x1000" if mode == "up" else "0x101f")
    yield shuffle("pairs", "bfly", "1", "31")
    yield sequence("mov.b32 %0, %1; shfl.sync.down.b32 %0, %0, 1, 31, -1;", "b32", "any32")


def collectives() -> Iterator[Case]:
    vote = "setp.ne.u32 q, %2, 0;"
    for lanes in ["all", "some", "split"]:
        for spelling in spellings("vote.sync", "all any uni", "pred"):
            text = f"{vote} {spelling} p, q, MASK; {spelling} r, !q, MASK;"
            text += " selp.u32 %0, 1, 0, p; selp.u32 %1, 1, 0, r;"
            yield _among(lanes, spelling, text, "votes")
        spelling = "vote.sync.ballot.b32"
        text = f"{vote} {spelling} %0, q, MASK; {spelling} %1, !q, MASK;"
        yield _among(lanes, spelling, text, "votes")
        for spelling in spellings("match.any.sync", "b32 b64"):
            text = f"{spelling} %0, %2, MASK; mov.u32 %1, 0;"
            yield _among(lanes, spelling, text, type_of(spelling))
        text = "match.all.sync.b32 %0|p, %2, MASK; selp.u32 %1, 1, 0, p;"
        yield _among(lanes, "match.all.sync.b32", text, "votes")
        sums = spellings("redux.sync", "add min max", "u32 s32")
        for spelling in [*sums, *spellings("redux.sync", "and or xor", "b32")]:
            yield _among(lanes, spelling, f"{spelling} %0, %2, MASK; mov.u32 %1, 0;", "b32")
        yield _among(lanes, "elect.sync", "elect.sync %0|p, MASK; selp.u32 %1, 1, 0, p;")

    yield sequence("setp.ne.u32 q, %1, 0; bar.red.popc.u32 %0, 0, q;", "u32", "votes")
    for spelling in spellings("bar.red", "and or", "pred"):
        text = f"setp.ne.u32 q, %1, 0; {spelling} p, 0, !q; selp.u32 %0, 1, 0, p;"
        yield sequence(text, "u32", "below_200", name=spelling)
    for name in ["laneid", *(f"lanemask_{test}" for test in ["eq", "le", "lt", "ge", "gt"])]:
        yield sequence(f"mov.u32 %0, %%{name};", "u32", "")
