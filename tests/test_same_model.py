"""One seed, one model: on either device, with any threads and any batches."""

import numpy as np
import pytest
from sklearn.base import clone
from support import assert_devices_agree, assert_same_model, random_table, search_by

import gputrees as gt
from gputrees.growth import engine
from gputrees.kernels.cpu.backend import CpuBackend
from gputrees.model.voting import find_leaves


def random_forest(rng, n_classes):
    options = {
        "n_estimators": 3,
        "max_bins": [None, 255, 7][rng.integers(3)],
        "max_features": ["sqrt", 1, None][rng.integers(3)],
        "min_samples_leaf": [1, 1, 4][rng.integers(3)],
        "max_depth": [None, 5][rng.integers(2)],
        "min_weight_fraction_leaf": [0.0, 0.0, 0.02][rng.integers(3)],
        "min_impurity_decrease": [0.0, 0.0, 0.003][rng.integers(3)],
        "random_state": int(rng.integers(100)),
    }
    options["bootstrap"] = options["oob_score"] = rng.random() < 0.6
    if not n_classes:
        return gt.RandomForestRegressor(**options)
    return gt.RandomForestClassifier(criterion=["gini", "entropy"][rng.integers(2)], **options)


def random_case(seed):
    rng, n_classes = np.random.default_rng(seed), [2, 0, 3, 7][seed % 4]
    X, y = random_table(seed, int(rng.integers(40, 400)), n_classes, [0.0, 0.15][rng.integers(2)])
    weights = [None, rng.integers(0, 4, len(y)), rng.lognormal(0, 2, len(y))][seed % 3]
    return random_forest(rng, n_classes), X, y, weights


pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")


@pytest.mark.parametrize("seed", range(24))
def test_forests_agree_on_random_tables(seed, gpu, forbid_cpu):
    model, X, y, weights = random_case(seed)
    assert_devices_agree(model, X, y, forbid_cpu, weights)


@pytest.mark.parametrize("search", ["tables", "sorted nodes"])
@pytest.mark.parametrize("seed", range(40))
def test_every_search_finds_the_same_cuts(seed, search, monkeypatch):
    model, X, y, weights = random_case(seed)
    model.set_params(n_estimators=1, device="cpu", n_jobs=2)
    usual = clone(model).fit(X, y, weights)
    search_by(search, monkeypatch)
    assert_same_model(usual, model.fit(X, y, weights))


@pytest.mark.parametrize("limit", [{"ccp_alpha": 0.01}, {"max_leaf_nodes": 9}], ids=repr)
@pytest.mark.parametrize("n_classes", [0, 3])
def test_pruned_forests_agree(limit, n_classes, gpu, forbid_cpu):
    kind = gt.RandomForestClassifier if n_classes else gt.RandomForestRegressor
    X, y = random_table(8, n_classes=n_classes)
    model = kind(2, random_state=0, **limit)
    pruned = assert_devices_agree(model, X, y, forbid_cpu, allowed=["measure_gain"])
    assert all(2 <= tree.get_n_leaves() < 60 for tree in pruned.estimators_)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("max_bins", [255, None])
def test_nodes_that_span_many_tiles_agree(n_classes, max_bins, gpu, forbid_cpu):
    X, y = random_table(1, 15_000, n_classes, levels=(400,))
    kind = gt.RandomForestClassifier if n_classes else gt.RandomForestRegressor
    model = kind(2, max_depth=4, max_features=4, max_bins=max_bins, oob_score=True, random_state=0)
    assert_devices_agree(model, X, y, forbid_cpu)


@pytest.mark.parametrize("n_classes", [30, 250])
def test_many_classes_agree(n_classes, gpu, forbid_cpu):
    X, y = random_table(2, 600, n_classes)
    model = gt.RandomForestClassifier(2, max_depth=6, random_state=0)
    assert_devices_agree(model, X, y, forbid_cpu)


@pytest.mark.parametrize(
    "model",
    [
        gt.BaggingClassifier(n_estimators=3, voting="hard", max_features=0.5, oob_score=True),
        gt.BaggingClassifier(n_estimators=3, bootstrap=False, max_samples=0.4),
        gt.BaggingClassifier(gt.DecisionTreeClassifier(class_weight={0: 2.5}), 2),
        gt.RandomForestClassifier(3, class_weight="balanced"),
        gt.RandomForestClassifier(3, class_weight="balanced_subsample"),
        gt.BaggingRegressor(n_estimators=3, max_samples=100),
        gt.DecisionTreeClassifier(),
        gt.DecisionTreeRegressor(),
    ],
    ids=repr,
)
def test_bagging_and_single_trees_agree(model, gpu, forbid_cpu):
    X, y = random_table(3)
    assert_devices_agree(model.set_params(random_state=1), X, y, forbid_cpu)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_threads_do_not_matter(n_classes):
    X, y = random_table(4, 30_000, n_classes)
    tree, forest = gt.DecisionTreeRegressor, gt.RandomForestRegressor
    if n_classes:
        tree, forest = gt.DecisionTreeClassifier, gt.RandomForestClassifier
    for model, columns in (
        (tree(max_depth=8), X.iloc[:, [0, 1, 2] * 3].to_numpy()),
        (forest(5, max_depth=6, oob_score=True), X),
    ):
        one, many = (
            clone(model).set_params(n_jobs=n, random_state=0, device="cpu").fit(columns, y)
            for n in (1, 3)
        )
        assert_same_model(one, many)
        np.testing.assert_array_equal(one.predict(columns), many.predict(columns))


def test_batches_do_not_matter(device, monkeypatch):
    X, y = random_table(5, 150)
    model = gt.RandomForestClassifier(7, oob_score=True, random_state=0, device=device)
    fits = []
    for size in (1, 3, 7):
        monkeypatch.setattr(engine, "batch_size", lambda *_, size=size: size)
        fits.append(clone(model).fit(X, y))
    assert_same_model(fits[0], fits[1])
    assert_same_model(fits[0], fits[2])


def test_fifty_trees_take_as_many_launches_as_five(launches):
    X, y = random_table(6, 300, 2, gaps=0.0, levels=())
    counts = []
    for n_trees in (5, 50):
        launches.clear()
        gt.RandomForestClassifier(n_trees, max_depth=4, max_features=None, device="cuda").fit(X, y)
        counts.append(launches.total() - launches["double"])
    assert counts[0] == counts[1]


def test_a_tight_memory_limit_gives_the_same_model(gpu, monkeypatch):
    X, y = random_table(7, 500)
    model = gt.RandomForestClassifier(
        12, max_depth=5, oob_score=True, random_state=0, device="cuda"
    )
    roomy, pool, sizes = clone(model).fit(X, y), gpu.get_default_memory_pool(), []
    grow_batch = engine.grow_batch

    def watched(backend, encoded, plan, members, numbers, notes):
        sizes.append(len(numbers))
        return grow_batch(backend, encoded, plan, members, numbers, notes)

    monkeypatch.setattr(engine, "grow_batch", watched)
    monkeypatch.setattr(engine, "batch_size", lambda *_: 12)  # an estimate that proves wrong
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + 200_000)
    try:
        tight = clone(model).fit(X, y)
    finally:
        pool.set_limit(size=0)
    assert sizes[:2] == [12, 6]
    assert_same_model(roomy, tight)


def test_no_room_for_one_tree_says_how_much_is_needed(monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(engine, "grow_batch", fail)
    with pytest.raises(MemoryError, match=r"One tree needs about [\d.]+ MiB"):
        gt.RandomForestClassifier(4).fit(*random_table(0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_packed_trees_route_as_the_trees_do(dtype, gaps):
    """Rows lie on the thresholds and next to them, at both signs and beyond float32's range."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5)) * [1, 1e-3, 1e-44, 1e39, 1]
    X[:, 4] = rng.integers(0, 40, 2000)
    X[rng.random(X.shape) < gaps] = np.nan
    model = gt.RandomForestClassifier(3, categorical_features=[4], device="cpu")
    trees = model.fit(X, rng.integers(0, 3, 2000))._fitted.forest.trees
    for column in range(4):
        cuts = np.clip(rng.choice(trees.threshold[trees.feature == column], 2000), -3e38, 3e38)
        near = np.nextafter(cuts.astype(dtype), rng.choice([-np.inf, np.inf], 2000).astype(dtype))
        X[:, column] = np.where(rng.random(2000) < 0.5, cuts, near) + 0 * X[:, column]
    rows = X.astype(dtype)
    forest = model._fitted.forest
    in_parts = [find_leaves(CpuBackend(), forest, part) for part in np.split(rows, 20)]
    np.testing.assert_array_equal(find_leaves(CpuBackend(), forest, rows), np.concatenate(in_parts))
    assert forest._packed[np.dtype(dtype)]


def test_trees_that_are_only_a_root_pack_beside_others():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    model = gt.RandomForestClassifier(12, random_state=0, device="cpu")
    forest = model.fit(X[:20], np.arange(20) == 0)._fitted.forest
    assert 0 < np.count_nonzero(np.diff(forest.trees.node_start) == 1) < 12
    in_parts = [find_leaves(CpuBackend(), forest, part) for part in np.split(X, 20)]
    np.testing.assert_array_equal(find_leaves(CpuBackend(), forest, X), np.concatenate(in_parts))
    assert forest._packed[X.dtype]


def test_wide_rows_go_through_packed_trees_in_spans():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 200))
    X[:, :20] = rng.integers(0, 6, (1500, 20))
    X[rng.random(X.shape) < 0.05] = np.nan
    model = gt.RandomForestRegressor(3, categorical_features=list(range(20)), device="cpu")
    forest = model.fit(X, np.nansum(X[:, 18:22], axis=1))._fitted.forest
    in_parts = [find_leaves(CpuBackend(), forest, part) for part in np.split(X, 15)]
    np.testing.assert_array_equal(find_leaves(CpuBackend(), forest, X), np.concatenate(in_parts))
    assert forest._packed[X.dtype]
