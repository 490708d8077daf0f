"""The manual's table of departures names every difference from scikit-learn's interface."""

import inspect
import pickle
import re
from pathlib import Path

import pytest
from sklearn import ensemble, metrics, tree
from sklearn.datasets import load_iris

import gputrees as gt

PAGE = (Path(__file__).parents[1] / "docs" / "migrating.md").read_text("utf-8")
TABLE = PAGE[PAGE.index("| scikit-learn |") : PAGE.index("| cuML |")]
NAMED = set(re.findall(r"`(\w+)", TABLE))
THEIRS = {
    name: getattr(module, name)
    for name in gt.__all__
    for module in (tree, ensemble, metrics)
    if hasattr(module, name)
}


@pytest.mark.parametrize("name", THEIRS)
def test_every_other_parameter_or_default_is_named(name):
    ours, theirs = (
        inspect.signature(kind).parameters for kind in (getattr(gt, name), THEIRS[name])
    )
    different = {
        key
        for key, parameter in theirs.items()
        if key not in ours or ours[key].default != parameter.default
    }
    assert different <= NAMED


@pytest.mark.parametrize("name", [name for name, kind in THEIRS.items() if inspect.isclass(kind)])
@pytest.mark.filterwarnings("ignore")
def test_every_absent_attribute_is_named(name):
    X, y = load_iris(return_X_y=True, as_frame=True)
    options = dict.fromkeys({"oob_score", "bootstrap"} & THEIRS[name]().get_params().keys(), True)
    ours, theirs = (kind(**options).fit(X, y) for kind in (getattr(gt, name), THEIRS[name]))
    public = (key for key in dir(theirs) if not key.startswith("_") and hasattr(theirs, key))
    assert {key for key in public if not hasattr(ours, key)} <= NAMED


def test_members_pickle_as_a_list():
    X, y = load_iris(return_X_y=True)
    forest = gt.RandomForestClassifier(3).fit(X, y)
    members = pickle.loads(pickle.dumps(forest.estimators_))
    assert type(members) is list
    assert [gt.export_text(member) for member in members] == list(
        map(gt.export_text, forest.estimators_)
    )
