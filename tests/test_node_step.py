"""However a node step's work is shared out, and whatever room it has, the trees are the pinned."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pinned
import pytest
from sklearn.base import clone
from support import assert_same_model, random_table

import gputrees as gt
from gputrees.growth import cart_growth
from gputrees.kernels.cpu import growth

RECORDED = json.loads(pinned.HASHES.read_text())["fits"]
LONE_TREES = """tree tree_levels tree_targets tree_sparse tree_drawn tree_binned tree_multiway
    regressor cart_unpruned cart_holdout c45 c45_gaps c45_unpruned chaid adaboost
    adaboost_numbers""".split()


@pytest.mark.parametrize("name", LONE_TREES)
def test_threads_that_share_a_trees_top_layers_grow_it_alike(name, monkeypatch):
    steps, run = [], growth.CpuGrowth.run
    monkeypatch.setattr(growth, "MIN_SHARED_CELLS", 1)
    monkeypatch.setattr(growth.CpuGrowth, "run", lambda *given: steps.append(run(*given)))
    monkeypatch.setattr("gputrees.device.THREADED_WORK", 0)
    assert pinned.digest_of_fit(name, n_jobs=3) == RECORDED[name]
    assert steps


def test_a_subtree_that_runs_out_of_room_starts_again(monkeypatch):
    """Many declared levels fill the pools, gaps the samples, and a chain of nodes the stack."""
    outcomes, grow_subtrees = set(), growth.CpuGrowth.grow_subtrees

    def watched(*arguments):
        outcome, sizes = grow_subtrees(*arguments)
        outcomes.add(outcome)
        return outcome, sizes

    monkeypatch.setattr(growth.CpuGrowth, "grow_subtrees", watched)
    assert pinned.digest_of_fit("c45_unpruned") == RECORDED["c45_unpruned"]
    levels = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (90, 2)))
    declared = levels.astype(pd.CategoricalDtype(range(1000)))
    tree = gt.C45Classifier(pruning=None).fit(declared, levels.max(axis=1))
    assert tree.score(declared, levels.max(axis=1)) == 1.0 and tree.get_n_leaves() > 2000
    x = np.arange(400.0)
    chain = gt.DecisionTreeClassifier().fit(-x[:, None], x % 2, 1.02**x)
    assert chain.get_n_leaves() == 400 and chain.get_depth() > 2 * growth.USUAL_DEPTH
    assert outcomes >= {growth.SHORT_OF_POOLS, growth.SHORT_OF_SAMPLES, growth.SHORT_OF_STACK}


def test_every_surrogate_is_found_though_most_nodes_defer_theirs(monkeypatch):
    X, y = random_table(3, 600, 2)
    model = gt.CARTClassifier(cp=0.002, cv=4, random_state=0)
    deferred = clone(model).fit(X, y)
    start = cart_growth.CartGrower.__init__
    monkeypatch.setattr(
        cart_growth.CartGrower,
        "__init__",
        lambda self, *given: start(self, *given[:3], False, False),
    )
    assert_same_model(deferred, model.fit(X, y))
    assert len(deferred._fitted.forest.trees.lookups.lookup_feature) > deferred.get_n_leaves()


@pytest.mark.parametrize(
    ("name", "way"),
    [*product(["cart_levels", "c45"], ["threads", "blocks", "chunks"]), ("tree_drawn", "chunks")],
)
def test_the_gpus_teams_and_room_do_not_matter(name, way, gpu, monkeypatch):
    from gputrees.kernels.cuda import backend, growth

    if way == "threads":
        monkeypatch.setattr(growth, "MIN_SMALL_JOBS", 1)
    elif way == "blocks":
        monkeypatch.setattr(backend, "LONG_FOR_A_WARP", 300)
    else:
        monkeypatch.setattr(backend.CudaBackend, "room", lambda _: 1 << 16)
    assert pinned.digest_of_fit(name, "cuda") == RECORDED[name]


@pytest.mark.parametrize(
    "member",
    [gt.DecisionTreeClassifier(), gt.CARTClassifier(cp=0, pruning=None), gt.C45Classifier()],
    ids=repr,
)
def test_a_layer_of_any_member_takes_at_most_twelve_launches(member, launches, monkeypatch):
    monkeypatch.setattr("gputrees.kernels.cuda.growth.MIN_SMALL_JOBS", 1)
    X, y = random_table(0, 600, 2)
    counts = []
    for depth in (1, 3, 5):
        launches.clear()
        gt.BaggingClassifier(clone(member).set_params(max_depth=depth), 3, device="cuda").fit(X, y)
        counts.append(launches.total())
    assert 0 < counts[2] - counts[1] <= 2 * 12
