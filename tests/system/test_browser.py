"""A learner's hour in a real JupyterLab, driven through a real browser."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect
from real_lab import browsing, cell_with, rewrite, run, wait_for_kernel

from course_utils._display.saving import WIDGET_VIEW
from tools import ROOT, lessons

LESSON = "00_first_kernel.ipynb"


@pytest.fixture
def page(tmp_path):
    """The first lesson, open, with its kernel ready."""
    with browsing(tmp_path) as visit:
        page = visit(f"lab/tree/{LESSON}")
        wait_for_kernel(page)
        yield page


def token(cell, text):
    """The highlighter gives each token that it knows an element of its own."""
    return cell.locator(".cm-line span").get_by_text(text, exact=True).first


def test_a_learner_fails_solves_times_saves_and_comes_back(page, tmp_path):
    run(cell_with(page, "import torch"))
    expect_cpp_only_under_the_magic(page)  # not a test of its own: starting up is the slow part
    exercise = cell_with(page, "one_per_thread_kernel")
    check = cell_with(page, "check(silu, one_per_thread,")
    run(exercise)
    expect(run(check)).to_contain_text("one_per_thread fails on")
    spare = cell_with(page, "blocks = torch.zeros")
    rewrite(spare, "kept = one_per_thread")
    run(spare)

    solution = lessons.read(lessons.SOLUTIONS / LESSON)
    answer = next(c.source for c in solution.cells if "void one_per_thread(" in c.source)
    rewrite(exercise, answer)
    run(exercise)
    expect(run(check)).to_contain_text("✓ one_per_thread is right")
    expect(check).not_to_contain_text("before you last edited it")
    rewrite(spare, 'check(silu, kept, fails_with="unwritten")')
    expect(run(spare)).to_contain_text("before you last edited it")

    panel = run(cell_with(page, "compare(silu, one_per_thread)"))
    figure = panel.get_by_role("figure", name="timing panel for silu")
    expect(figure).to_contain_text("one_per_thread takes")
    for use_a_control, words in [
        (panel.get_by_role("button", name="From Python").click, "time per call from Python"),
        (lambda: panel.get_by_role("combobox").select_option(index=1), "silu, 16×320×64×64"),
        (panel.get_by_role("button", name="Roofline").click, "operations per byte"),
    ]:
        expect(figure).not_to_contain_text(words)
        use_a_control()
        expect(figure).to_contain_text(words)
    chosen, other = (panel.get_by_role("button", name=name) for name in ("Roofline", "Bars"))
    expect(chosen).not_to_have_css(
        "background-color", other.evaluate("button => getComputedStyle(button).backgroundColor")
    )

    with page.expect_response(
        lambda r: r.request.method == "PUT" and f"contents/{LESSON}" in r.url
    ):
        page.keyboard.press("Control+s")
    saved = (tmp_path / "lessons" / LESSON).read_text()
    assert answer in ["".join(cell["source"]) for cell in json.loads(saved)["cells"]]
    assert WIDGET_VIEW not in saved

    # The next day, the kernel and its widgets are gone.
    page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
    page.goto(f"{page.url.partition('/lab')[0]}/lab/tree/{LESSON}?reset")
    expect(cell_with(page, "check(silu, one_per_thread,")).to_contain_text("✓ one_per_thread")
    panel = cell_with(page, "compare(silu, one_per_thread)").locator(".jp-OutputArea")
    expect(panel.get_by_role("figure")).to_contain_text("eager PyTorch")
    expect(panel.get_by_role("note")).to_contain_text("Run the cell for its controls")
    expect(panel.get_by_role("button", name="Roofline")).to_have_count(0)


def expect_cpp_only_under_the_magic(page):
    exercise = cell_with(page, "one_per_thread_kernel")
    exercise.scroll_into_view_if_needed()
    # To Python, // is a division and const is a name.
    expect(token(exercise, "// Your code here")).to_have_css("font-style", "italic")
    for keyword in ("const", "__global__"):
        expect(token(exercise, keyword)).to_have_css("font-weight", "700")

    cell = cell_with(page, "trips = ")
    for first_line, comment in [
        ("%%cuda -O2", "//"),
        ("%%cudart", "#"),
        ("%%cuda", "//"),
        ("", "#"),
    ]:
        rewrite(cell, f"{first_line}\nwords")
        page.keyboard.press("Control+/")
        expect(token(cell, f"{comment} words")).to_have_css("font-style", "italic")


def test_the_wheel_installs_the_extension_and_the_checkouts_is_up_to_date(tmp_path):
    """If the second half fails: pip install --no-deps --editable ."""
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={tmp_path}",
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    folder = "share/jupyter/labextensions/fused-course"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {
            Path(name).name: wheel.read(name)
            for name in wheel.namelist()
            if f".data/data/{folder}/" in name
        }
    for place in (ROOT / "labextension", Path(sys.prefix, folder)):
        assert shipped == {path.name: path.read_bytes() for path in place.iterdir()}
