"""The short commands."""

import inspect
import platform
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import metadata
from typing import Any

import numpy as np

import gputrees

from ..data.targets import as_objects
from ..device import count_threads, gpu_problem
from ..estimators.ensemble import Ensemble
from ..export.dialects import DIALECTS
from ..inspection.plots import plot_mean_shap
from ..kernels.layout import NOMINAL
from .columns import tell
from .models import make_models
from .output import Columns, save_figure, write_table
from .predicting import Rows, read_for_model, read_in_batches
from .training import read_training, roles_of


def fit(options: Namespace) -> None:
    table = read_training(options, takes_stores=True)
    X, y, weights, classifies, *_ = table
    (model,) = make_models([options.model], classifies, options.set, options.device)
    for role in table.extras.keys() - inspect.signature(model.fit).parameters.keys():
        raise ValueError(f"--{role} is for --model boosting. Choose that, or leave it out.")
    if options.checkpoint and (options.scheduler or not isinstance(model, Ensemble)):
        raise ValueError("--checkpoint is for an ensemble on one machine. Leave it out.")
    model, extras = table.prepared(model), table.extras
    if options.scheduler:
        gputrees.distributed.fit(model, X, y, options.scheduler, sample_weight=weights, **extras)
    else:
        kept = {"checkpoint": options.checkpoint} if options.checkpoint else {}
        model.fit(X, y, weights, **extras, **kept)
    model.set_params(verbose=0)
    model._fitted = replace(model._fitted, roles=roles_of(options) | {"target": options.target})
    table.with_spellings(model).save(options.output)
    features = model._fitted.schema.features
    unused = [
        feature.name for feature in features if feature.kind == NOMINAL and not feature.levels
    ]
    if unused:
        tell(f"Left out as identifiers (overrule with --text COLUMN): {', '.join(unused)}")
    trees = model._fitted.forest.trees
    size = f"{len(model._fitted.forest):,} tree(s), {int((trees.child == 0).sum()):,} leaves"
    size = f"{model.n_splits_:,} splits" if hasattr(model, "n_splits_") else size
    print(f"{type(model).__name__} on {len(y):,} rows, fitted on {model.device_}: {size}.")
    if hasattr(model, "oob_score_"):
        default = "accuracy" if classifies else "R2"
        measure = model.oob_score if isinstance(model.oob_score, str) else default
        print(f"Out-of-bag {measure}: {model.oob_score_:.4f}")
    print(f"Saved to {options.output}")


def positive_named(model: Any, name: str | None) -> Any:
    if name is None:
        return None
    labels = {str(label): label for label in as_objects(getattr(model, "classes_", np.zeros(0)))}
    if name not in labels:
        raise ValueError(f"--positive {name!r} is not a class; choose from {list(labels)}.")
    return labels[name]


def write_columns(batches: Iterable[Columns], options: Namespace, what: str) -> None:
    counts = []

    def counted() -> Iterator[Columns]:
        for columns in batches:
            counts.append(len(columns[-1][1]))
            yield columns

    write_table(counted(), options.output)
    if options.output:
        tell(f"Wrote {sum(counts):,} {what} to {options.output}")


def answers(model: Any, rows: Rows, options: Namespace) -> Columns:
    X, columns, offset, _ = rows
    if options.leaf:
        leaves = model.apply(X).reshape(len(X), -1).T
        names = ["leaf"] if len(leaves) == 1 else [f"leaf({n})" for n in range(len(leaves))]
        columns += zip(names, leaves, strict=True)
    if options.proba:
        names = [f"p({label})" for label in model.classes_]
        columns += zip(names, model.predict_proba(X, **offset).T, strict=True)
    if options.quantile:
        names = [f"q({level})" for level in options.quantile]
        columns += zip(names, model.predict(X, options.quantile).T, strict=True)
    return [*columns, ("prediction", model.predict(X, **offset))]


def predict(options: Namespace) -> None:
    model = gputrees.load(options.model_file).set_params(device=options.device)
    model._fitted.of_one_target("The command line")
    holds = f"{options.model_file} holds a {type(model).__name__}"
    if options.proba and not hasattr(model, "classes_"):
        raise ValueError(f"--proba needs a classifier, but {holds}.")
    if options.quantile and not isinstance(model, gputrees.QuantileForestRegressor):
        raise ValueError(f"--quantile needs --model quantile, but {holds}.")
    batches = (answers(model, rows, options) for rows in read_in_batches(options, model))
    write_columns(batches, options, "predictions")


def explain(options: Namespace) -> None:
    model = gputrees.load(options.model_file).set_params(device=options.device)
    model._fitted.of_one_target("The command line")
    positive = positive_named(model, options.positive)
    X, columns, offset, _ = read_for_model(options, model)
    result = gputrees.shap_values(model, X)
    values = result.values
    base = result.base_values
    predictions = as_objects(model.predict(X, **offset))
    if hasattr(model, "classes_"):
        labels = as_objects(model.classes_)
        positive = labels[1] if positive is None and len(labels) == 2 else positive
        explained = predictions if positive is None else [positive] * len(X)
        places = np.array([labels.index(label) for label in explained], np.int64)
        columns.append(("class", explained))
        if values.ndim == 2:  # the margin of the second class
            values, base = values * (2 * places[:, None] - 1), base * (2 * places - 1)
        else:
            values, base = values[np.arange(len(X)), :, places], base[np.arange(len(X)), places]
    columns += [*zip(result.feature_names, values.T.tolist(), strict=True), ("base", base.tolist())]
    write_columns([[*columns, ("prediction", predictions)]], options, "explanations")
    if options.plot:
        save_figure(plot_mean_shap(values, result.feature_names), options.plot)


def show(options: Namespace) -> None:
    model = gputrees.load(options.model_file)
    member = options.member
    shown = {"max_depth": options.max_depth, "show_missing": options.show_missing}
    if options.plot:
        save_figure(gputrees.plot_tree(model, member=member or 0, **shown), options.plot)
    if options.format == "sql":
        if options.dialect is None:
            raise ValueError(f"--format sql needs the engine: pass --dialect {'|'.join(DIALECTS)}.")
        sql = gputrees.export_sql(
            model,
            dialect=options.dialect,
            output=options.sql_output,
            positive=positive_named(model, options.positive),
            offset=options.offset or model._fitted.roles.get("offset"),
            member=member if options.sql_output == "leaf" else None,
        )
        print(sql)
    elif options.format == "dot":
        print(gputrees.export_graphviz(model, member=member or 0, **shown), end="")
    elif options.format == "rules":
        for rule in gputrees.export_rules(model, member=member, show_missing=options.show_missing):
            print(f"member {rule['member']}: " * hasattr(model, "estimator_") + rule["text"])
    elif options.format or not options.plot:
        print(gputrees.export_text(model, member=member, **shown), end="")
    print(f"digest: {model.digest()}", file=sys.stderr if options.format else sys.stdout)


def demo(_: Namespace) -> None:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    problem = gpu_problem(0)
    print("Device: " + (f"cpu, because {problem}." if problem else "cuda, because a GPU works."))
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    forest = gputrees.RandomForestClassifier(
        500, device="cpu" if problem else "cuda", random_state=0
    )
    tell("Warming up. The very first run compiles the kernels, which takes a while.")
    forest.fit(X, y)
    start = time.perf_counter()
    forest.fit(X, y)
    print(
        f"Grew 500 trees on {len(y):,} handwritten digits in {time.perf_counter() - start:.2f} s."
    )
    print(f"Accuracy on {len(y_test)} others: {forest.score(X_test, y_test):.3f}")


def info(_: Namespace) -> None:
    print(
        f"gputrees {gputrees.__version__}, Python {platform.python_version()}, "
        f"{platform.system()} {platform.machine()}"
    )
    wanted = (
        "numpy",
        "numba",
        "scikit-learn",
        "numba-cuda",
        "cupy",
        "cupy-cuda12x",
        "cupy-cuda13x",
    )
    found = {
        package.name: package.version
        for package in metadata.distributions()
        if package.name in wanted
    }
    print(", ".join(f"{name} {found[name]}" for name in wanted if name in found))
    print(f"CPU threads: {count_threads(None)}")
    problem = gpu_problem(0)
    print(f"GPU: none, because {problem}." if problem else "GPU: ready")
