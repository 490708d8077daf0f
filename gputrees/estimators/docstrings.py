"""What each parameter means. `help()` lists an estimator's, in numpydoc's style."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

Estimator = TypeVar("Estimator", bound=type[Any])

MEANINGS = {
    "algorithm": '"SAMME" is scikit-learn\'s. "M1" needs each member\'s error below one half.',
    "alpha_merge": "Levels are merged while the p-value of their difference is above this.",
    "alpha_split": "A split's p-value, by the chi-square or F test, must not be above this.",
    "bonferroni": "Whether p-values are adjusted for the number of ways to merge.",
    "bootstrap": "Whether members draw their rows with replacement, in proportion to weight.",
    "bootstrap_features": "Whether members draw their columns with replacement.",
    "branching": "How levels split: in two sets, a branch for each, or by CHAID's merging.",
    "categorical_features": "Columns to take as levels, beside text, booleans and categories.",
    "ccp_alpha": "Cost-complexity pruning's price for a leaf, in impurity.",
    "class_weight": 'A factor on the weights of each class. "balanced" makes the classes equal.',
    "confidence": "The smaller, the harder the tree is pruned.",
    "costs": "The cost of each prediction (a column) for each true class (a row).",
    "cp": "A split must save this share of the root's errors, or of its sum of squares.",
    "criterion": "How a split is scored.",
    "cv": "The number of shuffled folds, or the splits, that choose how far to prune.",
    "device": "Where the work runs. The model is the same on each.",
    "exhaustive": "Merge down to two groups, and keep the most significant stage.",
    "first_split": "The column that the root must split on.",
    "learning_rate": "A factor on each member's weight.",
    "loss": "A row's loss, as a function of its error over the largest error.",
    "max_bins": "A numeric column is cut into at most this many bins. None tries every threshold.",
    "max_depth": "The most splits on a path. None sets no limit.",
    "max_features": "How many columns a node draws: a count, a fraction, or a function of all.",
    "max_leaf_nodes": "The most leaves. The splits of most gain are kept.",
    "max_purity": "A node stops splitting once one class has this share of it.",
    "max_samples": "How many rows a member draws: a count, or a fraction. None is all.",
    "max_surrogates": "How many other columns may stand in for a split's missing value.",
    "min_impurity_decrease": "The least drop in impurity, times the node's share of the weight.",
    "min_samples_leaf": "The fewest rows in a branch: a count, or a fraction of all.",
    "min_samples_split": "The fewest rows in a node that splits: a count, or a fraction of all.",
    "min_weight_fraction_leaf": "The least share of the total weight in a branch.",
    "monotonic_cst": "1 where the prediction may only rise with a column, -1 fall, and 0 either.",
    "n_estimators": "The number of members.",
    "n_jobs": "CPU threads. None is all usable cores.",
    "oob_score": "Whether, or how, to score each row by the members that did not draw it.",
    "priors": "The classes' shares where the tree will be used, in the order of `classes_`.",
    "random_state": "The seed. It fixes the model on every device, within a release.",
    "resample": "Draw each round's rows by weight, and retry a member no better than chance.",
    "sampler": "One member is fitted on each training set, in place of draws.",
    "splitter": '"random" draws one cut a column; "oblique" also cuts sums of a few columns.',
    "subtree_raising": "Whether a node's largest branch may take the node's place.",
    "validation_fraction": "The share of the rows that is held out.",
    "verbose": "Whether to show a progress bar.",
    "voting": '"soft" averages the members\' probabilities, and "hard" gives each one vote.',
    "warm_start": "Whether `fit` keeps the fitted members, and adds to them.",
    "weights_are": '"counts" of copies of a row, or "relative" and scaled to a mean of 1. "auto" '
    "takes whole weights as counts.",
}


def documented(**particular: str) -> Callable[[Estimator], Estimator]:
    """Append the parameters to a class's docstring, each with what it may be and its default."""

    def append(estimator: Estimator) -> Estimator:
        meanings = MEANINGS | particular
        lines = [inspect.cleandoc(estimator.__doc__ or ""), "", "Parameters", "----------"]
        for name, parameter in inspect.signature(estimator).parameters.items():
            words = estimator._allowed[name].words
            lines.append(f"{name} : {words}, default={parameter.default!r}")
            lines += textwrap.wrap(
                meanings[name], 88, initial_indent=" " * 4, subsequent_indent=" " * 4
            )
        estimator.__doc__ = "\n".join(lines) + "\n"
        return estimator

    return append
