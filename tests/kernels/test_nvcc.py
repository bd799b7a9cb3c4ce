"""Every CUDA cell and file compiles without a warning for the cards that the simulator is not."""

import os

import pytest

from course_utils import nn
from course_utils._build.sources import Recipe, gather
from course_utils._host import toolchain
from course_utils._host.settings import HEADERS
from tools import lessons

ARCHITECTURES = ("75", "80", "120")
AMPERE = "// Its lesson needs Ampere.\n"


def cuda_texts():
    for path in sorted(HEADERS.rglob("*.cu")):
        yield pytest.param(path.read_text(), id=path.name)
        if "module_layer.cuh" in path.read_text() or path.parent.name in ("passes", "product"):
            for number in ("__half", "__nv_bfloat16"):
                text = f"#define NUMBER {number}\n#define PARAMETER {number}\n{path.read_text()}"
                yield pytest.param(text, id=f"{path.name}-{number}")
    headers = "".join(
        f"#include <{p.relative_to(HEADERS)}>\n" for p in sorted(HEADERS.rglob("*.cuh"))
    )
    yield pytest.param(headers, id="headers")
    for path in lessons.solutions():
        cells = lessons.read(path).cells
        needs = AMPERE * any("needs_ampere()" in cell.source for cell in cells)
        for cell in cells:
            if cell.source.startswith("%%cuda"):
                text = needs + cell.source.partition("\n")[2]
                yield pytest.param(text, id=f"{path.stem}-{cell.id}")


@pytest.fixture(scope="module")
def architectures():
    known = toolchain.nvcc_architectures()
    architectures = [name for name in ARCHITECTURES if f"sm_{name}" in known]
    assert len(architectures) == len(ARCHITECTURES) or not os.environ.get("CI"), (
        "CI needs a newer nvcc"
    )
    return architectures


@pytest.mark.parametrize("text", list(cuda_texts()))
def test_it_compiles(assert_nvcc_compiles, architectures, text):
    texts = [source.text for source in gather(Recipe("cell", cuda=text))]
    if text.startswith(AMPERE):
        architectures = architectures[1:]
    if not any("__CUDA_ARCH" in text for text in texts):
        architectures = architectures[:1]  # what the oldest card takes, the others do
    targets = [f"-gencode=arch=compute_{name},code=sm_{name}" for name in architectures]
    flags = [f"-I{HEADERS}", "-Werror=all-warnings", *targets]
    assert_nvcc_compiles(text, flags, texts, output="-fatbin")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "file"),
    [({"TILE_OUTPUTS": a, "TILE_LENGTH": b}, "dilated") for a, b in nn._plan.TILES]
    + [({"GRADIENT_SPAN": span}, "dilated_gradients") for span in (128, 192)],
    ids=str,
)
@pytest.mark.parametrize("is_joined", ["false", "true"])
def test_no_tile_of_the_product_spills(assert_nvcc_compiles, sizes, file, is_joined):
    sizes = sizes | {"JOINED": is_joined}
    text = "".join(f"#define {name} {size}\n" for name, size in sizes.items())
    text += f"#include <course/detail/product/{file}.cu>"
    texts = [source.text for source in gather(Recipe("cell", cuda=text))]
    strict = "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error"
    flags = [f"-I{HEADERS}", "-gencode=arch=compute_90a,code=sm_90a", strict]
    assert_nvcc_compiles(text, flags, texts, output="-fatbin")
