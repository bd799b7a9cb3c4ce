"""The widgets, and what is left of them in a saved notebook."""

import json
import os
import subprocess
import sys
import time
import urllib.request

import nbformat
import pytest
import torch

from course_utils import check, problem, show
from course_utils._course.executing import notebook_client
from course_utils._course.steps import steps_by_problem
from course_utils._display import accesses, saving
from course_utils._measure.counting.results import Counts, Line, Request
from course_utils._measure.timing import records
from course_utils.show._course_chart import draw_course
from course_utils.show._shuffles import contributors
from course_utils.show._taps import draw_taps, positions_read
from course_utils.show._tiles import CARDS, Tile, choose_a_tile, costs


@pytest.fixture
def published(monkeypatch):
    outputs = []
    monkeypatch.setattr(
        "course_utils._display.output.display", lambda data, **_: outputs.append(data)
    )
    return outputs


@pytest.mark.slow
def test_a_lessons_plot_is_shown_once_with_its_alt_text():
    source = "import matplotlib.pyplot as plt\nfrom course_utils import show\nplt.plot([1, 2])\n"
    cells = [nbformat.v4.new_code_cell(s) for s in (source + "show.plot('Up')", "show.plot('No')")]
    with notebook_client(nbformat.v4.new_notebook(cells=cells), allow_errors=True) as client:
        notebook = client.execute()
    (picture,), (error,) = (cell.outputs for cell in notebook.cells)
    assert picture.metadata["image/png"]["alt"] == "Up" and "image/png" in picture.data
    assert picture.data["text/plain"] == "<Figure size 640x480 with 1 Axes>"
    assert "no figure to show" in error.evalue


def test_the_shuffle_widget_follows_a_lane():
    offsets = [16, 8, 4, 2, 1]
    assert contributors(offsets, 5, 0)[0] == set(range(32))
    assert contributors(offsets, 2, 3) == [{3, 11, 19, 27}, {3, 11}, {3}]
    assert contributors(offsets, 1, 20) == [{20}, {20}]


def test_the_taps_widget_reads_what_a_convolution_reads():
    for position, dilation, taps in [(0, 1, 1), (2, 4, 3), (23, 8, 5)]:
        y = torch.ones(1, 24, requires_grad=True)
        torch.conv1d(y, torch.ones(1, 1, taps), padding="same", dilation=dilation)[
            0, position
        ].backward()
        inside = [at for at in positions_read(position, dilation, taps) if 0 <= at < 24]
        assert inside == y.grad[0].nonzero().flatten().tolist()
        assert any(
            f"y[c]{inside}" in text.get_text()
            for text in draw_taps(position, dilation, taps).axes[0].texts
        )


@pytest.mark.parametrize(
    ("tile", "kilobytes", "blocks"),
    [
        (Tile(), 120, [0, 0, 1, 1]),
        (Tile(positions=8), 48, [1, 2, 3, 4]),
        (Tile(chunk=128, threads=128), 60, [1, 1, 2, 3]),
        (Tile(positions=8, chunk=32, taps=1, threads=1024), 9, [1, 1, 2, 2]),  # threads run out
        (Tile(positions=128, chunk=32, value_bytes=2), 76.5, [0, 1, 1, 1]),  # registers do
    ],
)
def test_the_tile_widget_counts_blocks_on_each_card(tile, kilobytes, blocks):
    assert [tile.blocks_on(card) for card in CARDS] == blocks
    kind = "must be dynamic" if kilobytes > 48 else "may be static"
    assert dict(costs(tile))["Shared memory"].endswith(f"= {kilobytes} KB, which {kind}")


def test_every_slider_of_the_tile_widget_changes_the_picture(monkeypatch):
    shown = []
    monkeypatch.setattr(
        "course_utils._display.output.publish", lambda *parts: shown.append(parts[2])
    )
    choose_a_tile()
    controls, image = shown[0].children
    pictures = {bytes(image.value)}
    for slider in controls.children:
        slider.index = 0
        pictures.add(bytes(image.value))
    assert len(pictures) == 1 + len(controls.children) == 6


def test_the_chart_of_the_course_has_every_step_at_its_multiple_of_the_floor(published):
    problems = [shapes[0] for shapes in map(records.read_own, steps_by_problem())]
    axes = draw_course(problems).axes[0]
    names = {text.get_position()[1]: text.get_text() for text in reversed(axes.texts)}
    drawn = [
        (names[line.get_ydata()[1]].removesuffix(" †"), line.get_xdata()[1])
        for line in axes.lines
        if line.get_marker() != "None"
    ]
    assert drawn == [
        (t.name, t.gpu.median / p.floor) for p in problems for t in p.timings if t.role == "step"
    ]
    left, right = axes.get_xlim()
    assert axes.get_xscale() == "log" and all(left < ratio < right for _, ratio in drawn)
    show.course()
    assert "image/png" in published[0] and not any(map(str.isdigit, published[0]["text/plain"]))


@pytest.mark.parametrize("is_shared", [False, True])
def test_places_in_a_struct_are_labelled_by_their_bytes(is_shared):
    request = Request("warp 0", 4, tuple(range(640, 768, 4)), 4, 4)
    line = Line("line 1", "", "load", "tile", is_shared, element_bytes=4096)
    figure = accesses.draw_request(Counts("step", "case", (line,), {}, 1), line, request)
    assert {"byte", "640", "736"} <= {text.get_text() for text in figure.axes[0].texts}


def test_two_cases_are_both(capsys):
    check(problem("small_unet"), lambda x, fused_unet: fused_unet(x))
    assert "on both cases." in capsys.readouterr().out


def test_a_listing_names_its_language_as_jupyterlab_does(monkeypatch):
    shown = []
    monkeypatch.setattr(show, "display_markdown", lambda text, raw: shown.append(text))
    show.source("course/gelu.cuh")
    assert shown[0].startswith("```c++\n")


@pytest.fixture
def lab(tmp_path):
    """`fused-course lab`, running. Yields its address and its folder."""
    pytest.importorskip("jupyterlab")
    folder, runtime = tmp_path / "lessons", tmp_path / "runtime"
    command = [sys.executable, "-m", "course_utils", "lab", folder, "--no-browser"]
    command += ["--ip=127.0.0.1", "--IdentityProvider.token=secret"]
    with subprocess.Popen(
        command, env={**os.environ, "JUPYTER_RUNTIME_DIR": str(runtime)}
    ) as server:
        try:
            while not any(runtime.glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            yield json.loads(next(runtime.glob("jpserver-*.json")).read_text())["url"], folder
        finally:
            server.terminate()


@pytest.mark.slow
def test_jupyter_saves_our_panels_as_pictures_and_leaves_other_widgets(lab):
    def output(metadata):
        data = {"image/png": "AAAA", saving.WIDGET_VIEW: {"model_id": "gone"}}
        return nbformat.v4.new_output("display_data", data, metadata=metadata)

    url, folder = lab
    cell = nbformat.v4.new_code_cell(outputs=[output({saving.MARK: True}), output({})])
    model = {"type": "notebook", "content": nbformat.v4.new_notebook(cells=[cell])}
    request = urllib.request.Request(
        f"{url}api/contents/saved.ipynb?token=secret", json.dumps(model).encode(), method="PUT"
    )
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60).close()
    ours, theirs = json.loads((folder / "saved.ipynb").read_text())["cells"][0]["outputs"]
    assert list(ours["data"]) == ["image/png"] and saving.WIDGET_VIEW in theirs["data"]
