"""The plots of `train`. They need matplotlib, and leave its global state alone."""

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.tree import plot_tree

from anytime_mpe.policies.training.learners import new_tree
from anytime_mpe.policies.training.pipeline import Training
from anytime_mpe.report.training_summary import solver_ranks

LEAVES_DRAWN = 9


def trees_figure(training: Training) -> Figure:
    """For each selector, the first splits of a decision tree on the wrapper's features."""
    figure = Figure(figsize=(14, 5 * len(training.comparisons)), layout="constrained")
    FigureCanvasAgg(figure)
    panels = figure.subplots(len(training.comparisons))
    for axes, (name, own) in zip(panels, training.comparisons.items(), strict=True):
        data, features = own.data, list(own.selected_features)
        axes.set_axis_off()
        if features:
            rows = data.rows[:, [data.features.index(feature) for feature in features]]
            tree = new_tree(0, LEAVES_DRAWN).fit(rows, data.labels)
            plot_tree(
                tree,
                feature_names=features,
                class_names=[_as_text(data.choices[label]) for label in tree.classes_],
                label="none",
                filled=True,
                impurity=False,
                proportion=True,
                precision=2,
                fontsize=8,
                ax=axes,
            )
        caption = "share of rows, each choice's share, best choice" if features else "too few rows"
        axes.set_title(f"A tree for the {name} selector ({caption})")
    return figure


def ranks_figure(training: Training) -> Figure:
    """As Guo and Hsu's figure 8."""
    ranks = solver_ranks(training.comparisons["approximate"])
    names = sorted(ranks, key=ranks.__getitem__, reverse=True)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    colours = [{"selector": "C1", "oracle": "grey"}.get(name, "C0") for name in names]
    bars = axes.barh(list(map(_as_text, names)), [ranks[name] for name in names], color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(title="Solvers, and the selector on held-out rows", xlabel="Mean rank; less is better")
    return figure


def _as_text(name: str) -> str:
    return name.replace("$", r"\$")
