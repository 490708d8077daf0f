"""The trees of rpart and J48 on generated tables, which `peers/record.py` has recorded."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit

import gputrees as gt
from gputrees.model.reading import depth_first, read_tree

PEERS = Path(__file__).parent / "peers"


def recorded(name, peer):
    X = pd.read_csv(PEERS / f"{name}.csv")
    y = X.pop("y")
    return X, y, json.loads((PEERS / f"{name}.json").read_text())[peer]


@pytest.mark.parametrize("name", ["two_classes", "four_classes", "numbers"])
def test_cart_grows_rparts_tree(name, device):
    X, y, expected = recorded(name, "rpart")
    kind = gt.CARTRegressor if name == "numbers" else gt.CARTClassifier
    model = kind(pruning=None, device=device).fit(X, y)
    assert sorted(model.nodes_["feature"][~model.nodes_["is_leaf"]]) == sorted(expected["splits"])
    pairs = set(zip(model.apply(X), expected["leaf"], strict=True))
    assert len(pairs) == len(set(expected["leaf"])) == len(set(model.apply(X)))
    assert model.predict(X).tolist() == pytest.approx(expected["fitted"])
    table = kind(cv=PredefinedSplit(np.arange(len(y)) % 5), device=device).fit(X, y).cp_table_
    np.testing.assert_allclose(table.tolist(), expected["cp_table"], atol=1e-9)


@pytest.mark.parametrize("name", ["two_classes", "four_classes"])
def test_c45_grows_j48s_tree(name, device):
    X, y, expected = recorded(name, "j48")
    model = gt.C45Classifier(device=device).fit(X, y)
    below_root = [node.number for node in depth_first(read_tree(model._fitted))][1:]
    ours = ["|   " * (node["depth"] - 1) + node["condition"] for node in model.nodes_[below_root]]
    assert ours == [re.sub(":.*", "", line) for line in expected["tree"]]
    np.testing.assert_allclose(model.predict_proba(X), expected["proba"], atol=6e-4)
