"""Pictures that compare models, tree sizes and columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..device import to_host
from ..evaluation.roc import RocCurve, roc_curve
from .canvas import axes_for, plain

RISES = {None: "Rise in out-of-bag error", "brier": "Rise in out-of-bag Brier score"}


def plot_roc(
    y: Any, scores: Any = None, *, pos_label: Any = None, level: float = 0.95, ax: Any = None
) -> Any:
    """Overlay ROC curves, each with its AUC and interval. Returns the axes.

    Pass y with a dict from model name to scores, or with one array of scores. Or pass only results
    of `roc_curve`: one, or a dict of them.
    """
    given = y if scores is None else scores
    named = given if isinstance(given, Mapping) else {"model": given}
    curves = {
        name: scored if scores is None else roc_curve(y, scored, pos_label)
        for name, scored in named.items()
    }
    if not all(isinstance(curve, RocCurve) for curve in curves.values()):
        raise ValueError("plot_roc needs y and scores, or results of roc_curve.")
    ax = axes_for(ax, 5.6, 5.6)
    lines = []
    labels = []
    ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    for name, curve in curves.items():
        low, high = curve.auc_interval(level)
        labels.append(f"{plain(name)}: {curve.auc:.3f} ({low:.3f} to {high:.3f})")
        lines += ax.plot(to_host(curve.fpr), to_host(curve.tpr), label=labels[-1])
    ax.legend(lines, labels, loc="lower right", title=f"AUC ({100 * level:g}% interval)")
    limits = (-0.01, 1.01)
    ax.set(
        xlabel="False positive rate",
        ylabel="True positive rate",
        xlim=limits,
        ylim=limits,
        aspect=1,
    )
    return ax


def plot_pruning(model: Any, *, ax: Any = None) -> Any:
    """A CART tree's learning and validation error against its leaves. Returns the axes."""
    check_is_fitted(model)
    if not hasattr(model, "cp_table_"):
        raise ValueError(
            "plot_pruning needs the cp_table_ of a CART tree fitted on its own, "
            f"not {type(model).__name__}."
        )
    table = model.cp_table_
    ax = axes_for(ax, 6.4, 4.2)
    leaves = table["nsplit"] + 1
    ax.plot(leaves, table["rel_error"], marker="o", label="learning")
    if np.isfinite(table["xerror"]).all():
        ax.errorbar(
            leaves,
            table["xerror"],
            table["xstd"],
            marker="o",
            capsize=3,
            label="validation ± 1 s.e.",
        )
    ax.axvline(model.get_n_leaves(), color="0.4", linestyle=":", label="chosen tree")
    ax.set(xlabel="Leaves", ylabel="Error, relative to the root's")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend()
    return ax


def plot_importances(source: Any, *, max_features: int = 20, ax: Any = None) -> Any:
    """Bars for a fitted model, or a result of `oob_permutation_importance`. Returns the axes."""
    if isinstance(source, Mapping):
        values = source["importances_mean"]
        names = source["feature_names"]
        scoring = source.get("scoring")
        title = RISES.get(scoring) or f"Drop in out-of-bag {scoring}"
        errors = source["importances_std"] / np.sqrt(source["importances"].shape[1])
    else:
        values = source.feature_importances_
        title = "Share of the drop in impurity"
        names = getattr(source, "feature_names_in_", [f"x{i}" for i in range(len(values))])
        errors = None
    shown = np.argsort(-values, kind="stable")[:max_features][::-1]
    ax = axes_for(ax, 6.4, 1.0 + 0.28 * len(shown))
    labels = [plain(names[index]) for index in shown]
    ax.barh(
        range(len(shown)),
        values[shown],
        xerr=None if errors is None else errors[shown],
        tick_label=labels,
    )
    ax.set(xlabel=title if errors is None else f"{title} ± 1 s.e.")
    return ax
