"""The timing panel and an estimate's page, from figures that are made up here."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from course_utils import CheckFailed
from course_utils._display import comparisons, estimates, output, pages, saving
from course_utils._display.panel import Panel
from course_utils._display.standings import sentence
from course_utils._measure.counting.results import Counts
from course_utils._measure.estimating.results import Estimate, Finding, LaunchEstimate, Limit
from course_utils._measure.timing import records
from course_utils._measure.timing.results import Snapshot, Spread, Standing, Timing
from course_utils._notebook.presenting import fill

ESTIMATE = Estimate(
    "mine",
    12.345,
    Limit.LATENCY,
    (
        LaunchEstimate("first_kernel", 9.0, 0.73, Limit.LATENCY, "8 blocks of 32 threads"),
        LaunchEstimate("aten.mul", 3.3, 0.27, Limit.DRAM, "priced by its bytes"),
    ),
    (Finding("Line 9 computes in double.", 1.84, "y = 1.0 / x;"),),
    ("The addresses were guessed.",),
)
each_view = pytest.mark.parametrize("view", comparisons.VIEWS)


def estimated(time, name="mine", role="yours"):
    return Timing(name, role, Spread(time, time / 1.35, time * 1.35), estimated=True)


def snapshot(name="mine", shape=0, problem="groupnorm_silu", timing=None, **standing):
    """With no GPU. The step's solution is the problem's first."""
    known = records.read_own(problem)[shape]
    solution = next(t for t in known.timings if t.role == "step")
    timings = (timing or estimated(12.345, name), *(t for t in known.timings if t.role != "step"))
    standing = {"estimate": replace(ESTIMATE, step=name), "recorded_solution": solution, **standing}
    return Snapshot(replace(known, timings=timings), (Standing(name, **standing),))


def words(shown, view="bars", clock="gpu"):
    return re.sub(" +", " ", pages.as_text(comparisons.page(shown, view, clock), wrap=False))


def drawn_bars(shown):
    """The class of each bar from the top, and its length as a percentage."""
    found = re.findall(
        r'<rect class="(hollow|solid)" y="[\d.]+" width="([\d.]+)%"',
        pages.as_html(comparisons.page(shown), ""),
    )
    return [(kind, float(length)) for kind, length in found]


class Source:
    def run(self, shape, on_wait):
        if shape == 2:
            raise CheckFailed("<b>wrong</b>")
        yield replace(snapshot(shape=shape), doing="Counting…")
        yield snapshot(shape=shape, remarks=("The last word.",))


@pytest.fixture
def published(monkeypatch):
    """The data and metadata of each output, as a notebook would save them."""
    outputs = []

    class Handle:
        def __init__(self, data, metadata, **_):
            outputs.append((data, metadata))

        def update(self, data, metadata, **_):
            outputs[-1] = data, metadata

    monkeypatch.setattr(output, "display", Handle)
    return outputs


def a_panel(shape=0):
    return Panel("groupnorm_silu", ["a", "b", "c", "d"], shape, "bars")


@pytest.mark.parametrize(
    ("last", "solution", "expected"),
    [
        (18, 7.7, "1.8× faster than your last run, and 1.3× slower than the solution."),
        (10.3, None, "About as fast as your last run."),
        (None, 10.6, "1.06× faster than the solution."),
        (1234, 9.8, "120× faster than your last run, and about as fast as the solution."),
        (None, None, ""),
    ],
)
def test_the_verdict_is_one_sentence(last, solution, expected):
    standing = Standing("mine", last and estimated(last), solution and estimated(solution))
    assert sentence(estimated(10), standing) == expected


def test_an_estimate_is_never_held_against_a_measurement():
    measured = Timing("mine", "step", Spread(5, 5, 5))
    assert sentence(estimated(10), Standing("mine", measured, measured, measured)) == ""


def test_an_estimate_leads_and_looks_like_one():
    shown = snapshot(last=estimated(22), solution=estimated(9.5, role="step"))
    text = words(shown)
    assert "mine takes ≈ 12 µs. 1.8× faster than your last run, and 1.3× slower" in text
    assert "Limited by latency.\nEstimated for an H100" in text and "12.3" not in text
    assert "≈ 1.8× to gain. Line 9 computes in double.\n y = 1.0 / x;\nThe addresses" in text
    assert re.search(r"Estimated.*\n mine ≈ 12 9.1–17 .*\n your last run ≈ 22 .*\n the sol", text)
    assert [kind for kind, _ in drawn_bars(shown)] == ["hollow"] * 3 + ["solid"] * 4


@each_view
@pytest.mark.parametrize("clock", ["gpu", "python"])
def test_the_learners_name_stands_beside_no_recorded_time(view, clock):
    text = words(snapshot("naive"), view, clock)
    assert "the solution" in text
    assert all("≈" in line or not re.search(r"\d µs|\d\.\d", line.partition("naive")[2])
               for line in text.splitlines())  # fmt: skip


def test_from_python_the_floor_is_one_floor():
    assert re.search(r"floor: a copy [^\n]* 1.00\n", words(snapshot(), clock="python"))


@pytest.mark.parametrize("has_solution", [True, False])
def test_the_stopwatches_say_whose_times_they_are_and_never_show_the_floors(has_solution):
    shown = snapshot() if has_solution else snapshot(recorded_solution=None)
    whose = "the solution" if has_solution else "eager PyTorch"
    assert f"the times of {whose}, and not of your code" in words(shown, "stopwatches")
    assert 'g class="yours"' not in pages.as_html(comparisons.page(shown, "stopwatches"), "")

    floor = [t for t in shown.comparison.timings if t.role == "floor"]
    alone = Snapshot(replace(shown.comparison, timings=tuple(floor)))
    assert "nothing to show" in words(alone, "stopwatches")


def test_on_a_gpu_the_time_is_measured_and_the_explanation_is_marked():
    known = records.read_own("groupnorm_silu")[0]
    mine = replace(known.timings[-1], name="mine", role="yours", gpu=Spread(10, 10, 10))
    standing = Standing("mine", replace(mine, gpu=Spread(20, 20, 20)), estimate=ESTIMATE)
    shown = Snapshot(replace(known, timings=(mine,), recorded_on=None), (standing,))
    text = words(shown)
    assert "mine takes 10.0 µs. 2.0× faster than your last run. Limited by latency." in text
    assert "the causes are estimated" in text and "\nMeasured on NVIDIA" in text
    assert [kind for kind, _ in drawn_bars(shown)] == ["solid"] * 2
    assert "not of your code" not in words(shown, "stopwatches")


@each_view
def test_a_users_text_stays_text(view):
    name = '<b x="\x1b">&$'
    finding = Finding("<script>", 2, "a<b && c>d")
    page = comparisons.page(
        snapshot(name, estimate=replace(ESTIMATE, step=name, findings=(finding,))), view
    )
    assert not re.search("<b |<script|a<b", pages.as_html(page, name))
    text = "".join(ElementTree.fromstring(pages.as_svg(page, name)).itertext())
    assert "a<b && c>d" in text and '<b x="">&$ takes' in text


def test_every_colour_of_the_saved_picture_has_a_fallback():
    variables = re.findall(r"var\(--jp-[^)]*\)", pages.as_svg(comparisons.page(snapshot()), ""))
    assert variables and all(re.search(r", #\w{6}\)", variable) for variable in variables)


@each_view
def test_a_panel_says_which_candidate_took_a_shortcut(view):
    slow = replace(records.read_own("groupnorm_silu")[0].timings[-1], shortcut="on a few")
    assert "† the solution: on a few." in words(snapshot(recorded_solution=slow), view)


def test_the_stopwatches_have_no_footnote_for_a_row_that_they_leave_out():
    shown = snapshot(problem="dilated_tower")
    note = "eager, no TF32: timed on"
    assert note in words(shown) and note not in words(shown, "stopwatches")


@pytest.mark.parametrize(
    ("timing", "is_log"),
    [(estimated(1e5), True), (estimated(700), False), (Timing("mine", "yours", note="x"), False)],
)
def test_no_bar_is_a_sliver_beside_a_very_slow_one(timing, is_log):
    steps = [t for t in records.read_own("separable_block")[0].timings if t.role == "step"]
    shown = snapshot(problem="separable_block", timing=timing, recorded_solution=steps[-1])
    comparison = replace(shown.comparison, timings=(*shown.comparison.timings, steps[0]))
    shown = replace(shown, comparison=comparison)
    assert ("log scale" in pages.as_html(comparisons.page(shown), "")) == is_log
    assert all(2 < length <= 100 for _, length in drawn_bars(shown))


@pytest.mark.parametrize(("case", "is_elsewhere"), [("8×256×24×24", False), ("2×64×5×5", True)])
def test_the_counts_say_where_they_were_made_and_what_they_leave_out(case, is_elsewhere):
    text = words(snapshot(counts=Counts("mine", case, (), {"x": 3}, 1)))
    assert f"simulator: {case}" in text and ("in place of the shape above" in text) == is_elsewhere
    assert "\n mine 3 0 " in text and "PyTorch's own operators are not" in text


def test_every_control_changes_the_page_and_the_saved_picture_stays(published):
    fill(shown := a_panel(), Source())
    ((data, metadata),) = published
    assert set(data) == {"text/plain", saving.SVG, saving.PAGE, saving.WIDGET_VIEW}
    assert data["text/plain"] == "[timing panel for groupnorm_silu]"
    assert data[saving.PAGE] == {"html": shown.page.value, "had_controls": True}
    alt = metadata[saving.SVG]["alt"]
    assert alt.startswith("timing panel for groupnorm_silu:\ngroupnorm_silu, 8×256×24×24\nmine")
    assert "The last word." in alt and "eager PyTorch" in alt and shown.status.value == ""

    seen = {shown.page.value}
    changes = [
        (shown.clock, "python"),
        (shown.view, "roofline"),
        (shown.shape, 3),
        (shown.view, "stopwatches"),
    ]
    for control, value in changes:
        control.value = value
        seen.add(shown.page.value)
    assert len(seen) == 1 + len(changes) and published == [(data, metadata)]


def test_a_failure_raises_from_the_cell_and_shows_as_text_from_a_control(published):
    with pytest.raises(CheckFailed):
        fill(a_panel(2), Source())
    fill(shown := a_panel(), Source())
    shown.shape.value = 2
    assert "&lt;b&gt;wrong" in shown.page.value and "≈" not in shown.page.value


def test_an_estimate_is_text_in_a_terminal_and_a_picture_in_a_notebook(
    published, monkeypatch, capsys
):
    estimates.show(ESTIMATE)
    text = " ".join(capsys.readouterr().out.split())
    assert text.startswith("mine takes ≈ 12 µs. Limited by latency. Estimated for an H100")
    assert "likely 9.1 to 17 µs" in text and "first_kernel ≈ 9.0 73% 8 blocks" in text

    monkeypatch.setattr(output, "in_notebook", lambda: True)
    estimates.show(ESTIMATE)
    ((data, metadata),) = published
    assert data["text/plain"] == "[estimate for mine]" and capsys.readouterr().out == ""
    assert text in " ".join(metadata[saving.SVG]["alt"].split())


def test_of_many_launches_the_longest_are_listed_and_the_rest_added_up():
    launches = tuple(LaunchEstimate(f"k{n}", n, n / 210, Limit.L2, "") for n in range(1, 21))
    text = " ".join(pages.as_text(estimates.page(replace(ESTIMATE, launches=launches))).split())
    assert "k9 ≈" in text and "k8 ≈" not in text and "8 more ≈ 36 17%" in text
