"""The panels in a real JupyterLab: live, after a restart, and after a reload."""

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output
from playwright.sync_api import expect
from real_lab import browsing, cell_with, run, wait_for_kernel

from course_utils._display.saving import MARK, PAGE

NOTE = "Run the cell for its controls"
SOURCES = {
    "import": "from course_utils import count, problem, show",
    "%%cuda": """%%cuda
__global__ void kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] = x[i] / (1 + expf(-x[i]));
}
void plain(const float* x, float* out, int n) { kernel<<<(n + 255) / 256, 256>>>(x, out, n); }""",
    "count(": 'count(problem("silu"), plain, focus="x")',
    "show.inputs": "show.inputs_of_one_output()",
    "show.plot": "from matplotlib import pyplot\npyplot.plot(range(30), 'o')\nshow.plot('Dots')",
}
WITH_SCRIPTS = """<p onclick="window.ran = 1" data-commandlinker-command="help:about">Stored</p>
<img src="data:," onerror="window.ran = 1"><script>window.ran = 1</script>
<svg onload="window.ran = 1"><a href="javascript:window.ran = 1"><text>link</text></a>
<image href="data:image/png;base64," onerror="window.ran = 1"/></svg>"""
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def write_notebook(path):
    """Nobody has signed it, so it is not trusted."""
    about_png = {MARK: True, "image/png": {"alt": "From the first release"}}
    outputs = [
        new_output("display_data", {PAGE: {"html": WITH_SCRIPTS}}),
        new_output("display_data", {"image/png": PIXEL}, metadata=about_png),
    ]
    cells = [*map(new_code_cell, SOURCES.values()), new_code_cell("'stored'", outputs=outputs)]
    kernel = {"name": "python3", "display_name": "Python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def expect_a_redraw_in_mid_drag(output):
    figure, mouse = output.get_by_role("figure"), output.page.mouse
    before, handle = figure.text_content(), output.get_by_role("slider").first
    handle.hover()
    box = handle.bounding_box()
    mouse.down()
    mouse.move(box["x"] + 60, box["y"] + 5, steps=4)
    expect(figure).not_to_have_text(before)
    mouse.up()


def markup(output):
    return output.locator("div.fc").evaluate("page => page.outerHTML")


def test_controls_work_while_their_kernel_lives_and_then_give_way_to_a_note(tmp_path):
    with browsing(tmp_path) as visit:
        write_notebook(tmp_path / "lessons/panels.ipynb")
        page = visit("lab/tree/panels.ipynb")
        wait_for_kernel(page)
        stored = cell_with(page, "'stored'")
        expect(stored.get_by_alt_text("From the first release")).to_be_visible()
        stored.get_by_text("Stored", exact=True).click()
        expect(stored.locator("script, a, [onerror], [data-commandlinker-command]")).to_have_count(
            0
        )
        assert page.evaluate("window.ran") is None

        *_, counts, taps, plot = [run(cell_with(page, text)) for text in SOURCES]
        opening = [markup(output) for output in (counts, taps, plot)]
        expect(counts).to_contain_text("request 1: warp 0 of block 0 loads from x")
        counts.get_by_role("combobox").select_option("line 4: store out")
        expect(counts).to_contain_text("stores to out")
        for output in (counts, taps):
            expect(output).not_to_contain_text(NOTE)
            expect_a_redraw_in_mid_drag(output)

        def expect_saved_pages():
            for output in (counts, taps):
                expect(output.get_by_role("note")).to_contain_text(NOTE)
                expect(output.get_by_role("slider")).to_have_count(0)
            assert [markup(output) for output in (counts, taps, plot)] == opening
            expect(plot).not_to_contain_text(NOTE)  # it never had any

        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect_saved_pages()
        run(cell_with(page, "import"))
        expect_a_redraw_in_mid_drag(run(cell_with(page, "show.inputs")))
        expect(taps).not_to_contain_text(NOTE)

        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        page.set_viewport_size({"width": 800, "height": 1000})
        page.reload()
        expect_saved_pages()
        figure = counts.get_by_role("figure")
        assert figure.evaluate(
            "f => [...f.children].every(c => c.scrollWidth <= f.clientWidth + 4)"
        )
        expect(figure).to_have_css("background-color", "rgb(255, 255, 255)")
        page.evaluate(
            "void jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
        )
        expect(figure).to_have_css("background-color", "rgb(17, 17, 17)")
