"""How each of the learner's steps stands, in a sentence, and why."""

from collections.abc import Iterator

from course_utils._display import estimates
from course_utils._display.pages import Card, Text
from course_utils._display.tables import microseconds
from course_utils._measure.estimating.results import CARD
from course_utils._measure.timing.results import PENDING, Snapshot, Standing, Timing

_ABOUT_THE_SAME = 1.04


def cards(snapshot: Snapshot) -> Iterator[Card]:
    before = None
    for timing, standing in snapshot.yours():
        if timing.gpu:
            yield _timed(timing, standing, before)
            before = timing
        elif timing.note != PENDING:
            yield _untimed(timing, standing)


def _timed(timing: Timing, standing: Standing, before: Timing | None) -> Card:
    assert timing.gpu is not None
    estimate, said = standing.estimate, [sentence(timing, standing, before)]
    if timing.estimated and estimate:
        lead, source = estimates.headline(estimate), [estimates.likely(estimate)]
    else:
        lead = f"{timing.name} takes {microseconds(timing.gpu.median)} µs."
        words = f"The time is measured. The limit and the causes are estimated, for an {CARD}."
        source = [Text(words, "muted")] * bool(estimate)
    said += [f"Limited by {estimate.limit}."] if estimate else []
    return Card(
        [
            Text(" ".join(filter(None, said)), "verdict", lead),
            *source,
            *(estimates.explanation(estimate) if estimate else []),
            *(Text(remark, "muted") for remark in standing.remarks),
        ]
    )


def sentence(timing: Timing, standing: Standing, before: Timing | None = None) -> str:
    """`before` is the learner's step that comes before it in the panel."""
    rivals = [(standing.last, "your last run"), (standing.solution, "the solution")]
    rivals += [(before, before.name)] if before else []
    parts = [
        f"{_against(timing.gpu.median, rival.gpu.median)} {name}"
        for rival, name in rivals
        if timing.gpu and rival and rival.gpu and rival.estimated == timing.estimated
    ]
    if len(parts) > 1:
        parts[-1] = f"and {parts[-1]}"
    words = ", ".join(parts)
    said = [f"{words[0].upper()}{words[1:]}."] if words else []
    return " ".join(said + ["This is the course's own version."] * standing.is_the_solution)


def _against(mine: float, theirs: float) -> str:
    ratio = max(mine, theirs) / min(mine, theirs)
    if ratio < _ABOUT_THE_SAME:
        return "about as fast as"
    times = f"{ratio:.2f}" if ratio < 1.095 else estimates.roughly(ratio)
    return f"{times}× {'faster' if mine < theirs else 'slower'} than"


def _untimed(timing: Timing, standing: Standing) -> Card:
    texts = [Text(f"It {timing.note}.", "verdict", lead=f"{timing.name} gets no time.")]
    if standing.verdict and (failure := standing.verdict.failure):
        texts.append(Text(f"On {standing.verdict.outcomes[-1].case}: {failure.explanation}"))
        texts.append(Text("For the details, run check.", "muted"))
    texts += [Text(remark) for remark in standing.remarks]
    return Card(texts, "wrong" if standing.verdict else "peer")
