"""The commands, but for `compare`."""

import platform
import time
from argparse import Namespace
from importlib import metadata

import gputrees

from ..data.targets import as_objects
from ..device import count_threads, gpu_problem
from ..model.wording import one_line, weight_text
from .columns import read_for_model, read_training, tell
from .models import make_models
from .output import save_figure, write_csv


def fit(options: Namespace) -> None:
    X, y, weights, classifies = read_training(options)
    (model,) = make_models([options.model], classifies, options.set, options.device)
    model.fit(X, y, weights).set_params(verbose=0).save(options.output)
    trees = model._fitted.forest.trees
    print(
        f"{type(model).__name__} on {len(y):,} rows, fitted on {model.device_}: "
        f"{len(trees.ranks):,} tree(s), {int((trees.child == 0).sum()):,} leaves."
    )
    if hasattr(model, "oob_score_"):
        print(f"Out-of-bag {'accuracy' if classifies else 'R2'}: {model.oob_score_:.4f}")
    print(f"Saved to {options.output}")


def predict(options: Namespace) -> None:
    model = gputrees.load(options.model_file).set_params(device=options.device)
    if options.proba and not hasattr(model, "classes_"):
        raise ValueError(
            f"--proba needs a classifier, but {options.model_file} holds a {type(model).__name__}."
        )
    X = read_for_model(options, model._fitted.schema)
    header = ["prediction"]
    columns = [as_objects(model.predict(X))]
    if options.proba:
        header[:0] = (f"p({label})" for label in model.classes_)
        columns[:0] = model.predict_proba(X).T.tolist()
    write_csv([header, *zip(*columns, strict=True)], options.output)
    if options.output:
        tell(f"Wrote {len(X):,} predictions to {options.output}")


def show(options: Namespace) -> None:
    model = gputrees.load(options.model_file)
    depth = options.max_depth
    member = options.member
    if options.plot:
        save_figure(gputrees.plot_tree(model, max_depth=depth, member=member or 0), options.plot)
    if options.format == "sql":
        print(gputrees.export_sql(model, dialect=options.dialect))
    elif options.format == "dot":
        print(gputrees.export_graphviz(model, max_depth=depth, member=member or 0), end="")
    elif options.format == "rules":
        for rule in gputrees.export_rules(model, member=member):
            conditions = " AND ".join(f"({own})" for own in rule["conditions"]) or "TRUE"
            owner = f"member {rule['member']}: " * hasattr(model, "estimator_")
            print(
                f"{owner}IF {conditions} THEN {one_line(rule['prediction'])}  "
                f"n={weight_text(rule['support'])}"
            )
    elif options.format or not options.plot:
        print(gputrees.export_text(model, max_depth=depth, member=member), end="")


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
    found = {own.name: own.version for own in metadata.distributions() if own.name in wanted}
    print(", ".join(f"{name} {found[name]}" for name in wanted if name in found))
    print(f"CPU threads: {count_threads(None)}")
    problem = gpu_problem(0)
    print(f"GPU: none, because {problem}." if problem else "GPU: ready")
