"""Two charts over one time axis, as SVG: the answer and its bound, and each solver's work."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element

from anytime_mpe.model.result import Result
from anytime_mpe.report.markup import add
from anytime_mpe.report.wording import duration, log10

WIDTH, LEFT, RIGHT = 860, 190, 836
PLOT_TOP, PLOT_BOTTOM, AXIS_HEIGHT = 30, 250, 44
LANE_HEIGHT = 22


class _TimeAxis:
    """Logarithmic, since most improvements come early."""

    def __init__(self, result: Result) -> None:
        moments = [step.elapsed for step in result.trace] + [run.start for run in result.activity]
        self.end = max(result.elapsed, *moments, 1e-5)
        self.start = max(min(*moments, self.end / 10) * 0.9, 1e-6)

    def x(self, seconds: float) -> float:
        seconds = min(max(seconds, self.start), self.end)
        part = math.log(seconds / self.start) / math.log(self.end / self.start)
        return LEFT + part * (RIGHT - LEFT)

    def draw(self, svg: Element, top: float, bottom: float) -> None:
        steps = (1, 2, 5) if self.end / self.start < 3000 else (1,)
        for power in range(math.floor(math.log10(self.start)), math.ceil(math.log10(self.end)) + 1):
            for tick in (step * 10.0**power for step in steps):
                if self.start <= tick <= self.end:
                    x, label = self.x(tick), f"{tick:g} s" if tick >= 1 else f"{tick * 1e3:g} ms"
                    add(svg, "line", x1=x, x2=x, y1=top, y2=bottom, css="grid")
                    add(svg, "text", label, x=x, y=bottom + 17, text_anchor="middle")
        caption = "time since the query began (logarithmic)"
        add(svg, "text", caption, x=(LEFT + RIGHT) / 2, y=bottom + 37, text_anchor="middle")


def add_progress_chart(parent: Element, result: Result) -> None:
    answers = [(step.elapsed, step.log10_prob) for step in result.trace]
    bounds = [(step.elapsed, step.log10_upper_bound) for step in result.trace]
    values = [value for _, value in answers + bounds if math.isfinite(value)]
    if not values:
        add(parent, "p", "There was no answer and no bound to draw.")
        return
    margin = max(0.06 * (max(values) - min(values)), 0.01)
    low, high = min(values) - margin, max(values) + margin

    def y(value: float) -> float:
        return PLOT_BOTTOM - (value - low) / (high - low) * (PLOT_BOTTOM - PLOT_TOP)

    axis = _TimeAxis(result)
    svg = _canvas(parent, PLOT_BOTTOM, "The best answer and the upper bound over time")
    axis.draw(svg, PLOT_TOP, PLOT_BOTTOM)
    for tick in _round_values(low, high):
        add(svg, "line", x1=LEFT, x2=RIGHT, y1=y(tick), y2=y(tick), css="grid")
        add(svg, "text", f"{tick:z.9g}", x=LEFT - 8, y=y(tick) + 4, text_anchor="end")
    add(svg, "text", "log10 probability", x=0, y=(PLOT_TOP + PLOT_BOTTOM) / 2)
    series = (("answer", "best answer", answers), ("bound", "upper bound", bounds))
    for at, (style, label, points) in enumerate(series):
        finite = [(axis.x(time), y(value)) for time, value in points if math.isfinite(value)]
        if finite:
            add(svg, "path", d=_staircase(finite), css=style)
        add(svg, "path", d=f"M{LEFT + 150 * at} 12h24", css=style)
        add(svg, "text", label, x=LEFT + 150 * at + 30, y=16)
    before = [-math.inf, *(value for _, value in answers)]
    for step, (old, new) in zip(result.trace, pairwise(before), strict=True):
        if new > old:
            dot = add(svg, "circle", cx=axis.x(step.elapsed), cy=y(new), r=3, css="found")
            add(dot, "title", f"{log10(new)} by {step.solver} after {duration(step.elapsed)}")


def add_activity_chart(parent: Element, result: Result) -> None:
    """A lane for each solver on each worker, with a dot for each improvement that it made."""
    runs = sorted(result.activity, key=lambda run: (run.worker, run.start))
    bottom = LANE_HEIGHT * len(runs) + 4
    axis = _TimeAxis(result)
    svg = _canvas(parent, bottom, "When each solver ran")
    axis.draw(svg, 0, bottom)
    for lane, run in enumerate(runs):
        middle = LANE_HEIGHT * (lane + 0.5) + 2
        label = f"{run.solver}, worker {run.worker}"
        add(svg, "text", label, x=LEFT - 8, y=middle + 4, text_anchor="end")
        left, busy = axis.x(run.start), run.seconds / max(run.end - run.start, run.seconds, 1e-9)
        width = max(axis.x(run.end) - left, 2)
        bar = add(svg, "rect", x=left, y=middle - 7, width=width, height=14, rx=2, css="work")
        bar.set("fill-opacity", f"{0.2 + 0.6 * busy:.2f}")
        add(bar, "title", f"{label}: {duration(run.seconds)} of work")
        for step in result.trace:
            if step.solver == run.solver:
                add(svg, "circle", cx=axis.x(step.elapsed), cy=middle, r=2.5, css="mark")


def _canvas(parent: Element, bottom: float, label: str) -> Element:
    box = f"0 0 {WIDTH} {bottom + AXIS_HEIGHT}"
    return add(add(parent, "figure"), "svg", viewBox=box, role="img", aria_label=label)


def _staircase(points: Sequence[tuple[float, float]]) -> str:
    (x, y), *rest = points
    return f"M{x:.1f} {y:.1f}" + "".join(f"H{x:.1f}V{y:.1f}" for x, y in rest) + f"H{RIGHT}"


def _round_values(low: float, high: float) -> Iterator[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 7)
    return (step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1))
