"""The GPU's search of byte columns, held to the CPU's trees in each of its cases."""

import numpy as np
import pytest
from support import assert_devices_agree

import gputrees as gt

pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")


@pytest.fixture
def small_tiles(gpu, monkeypatch):
    """Make a node of 70 rows count as big."""
    from gputrees.kernels.cuda.bytes import search

    monkeypatch.setattr(search, "MIN_TILE_ROWS", 64)
    monkeypatch.setattr(search, "TABLE_BYTES_PER_ROW", 10**9)


def awkward_table(rng, n_rows, n_columns, n_classes):
    """Continuous, coarse, constant, rare, empty and copied columns, with or without gaps."""
    X = rng.normal(size=(n_rows, n_columns))
    signal = X[:, 0] + X[:, -1] + rng.normal(size=n_rows)
    for column in range(1, n_columns):
        values = X[:, column]
        X[:, column] = rng.choice(
            [values, values.round(), 0 * values, values > 2, np.nan * values, X[:, 0]]
        )
    X[rng.random(X.shape) < rng.choice([0.0, 0.2])] = np.nan
    if not n_classes:
        return X, rng.choice([signal, signal.round(), 1e9 + signal, np.exp(6 * signal)])
    return X, np.argsort(np.argsort(signal)) * n_classes // n_rows


@pytest.mark.parametrize("seed", range(40))
def test_random_forests_agree(seed, small_tiles, forbid_cpu):
    rng, n_classes = np.random.default_rng(seed), [2, 0, 3, 12, 32][seed % 5]
    X, y = awkward_table(rng, int(rng.integers(40, 500)), int(rng.integers(2, 20)), n_classes)
    options = {
        "max_features": [1, "sqrt", 0.6, None, None][rng.integers(5)],
        "min_samples_leaf": [1, 1, 3, 25][rng.integers(4)],
        "min_weight_fraction_leaf": [0.0, 0.0, 0.03][rng.integers(3)],
        "min_impurity_decrease": [0.0, 0.0, 0.002][rng.integers(3)],
        "max_depth": [None, 4][rng.integers(2)],
        "bootstrap": bool(rng.integers(2)),
        "random_state": seed,
    }
    if n_classes:
        options["criterion"] = ["gini", "gini", "entropy"][rng.integers(3)]
    model = (gt.RandomForestClassifier if n_classes else gt.RandomForestRegressor)(3, **options)
    weights = [None, rng.integers(0, 2000, len(y)), rng.lognormal(0, 4, len(y))][rng.integers(3)]
    assert_devices_agree(model, X, y, forbid_cpu, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_cuts_that_float32_cannot_tell_apart_agree(criterion, gpu, forbid_cpu):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.integers(0, 200, (300, 6)), 2, axis=0)
    y, weights = np.tile([0, 1], 300), 1 + 1e-4 * rng.random(600)
    model = gt.RandomForestClassifier(
        2, criterion=criterion, max_depth=4, bootstrap=False, random_state=0
    )
    assert_devices_agree(model, X, y, forbid_cpu, weights)


def test_the_bigger_sibling_is_not_tabulated(small_tiles, monkeypatch):
    from gputrees.kernels.cuda.bytes import layout, search

    search_agenda, tiles = search.ByteSearch.search_agenda, []

    def watched(self, agenda, counts, verdicts):
        tiles.append(counts[layout.N_TILES])
        search_agenda(self, agenda, counts, verdicts)

    monkeypatch.setattr(search.ByteSearch, "search_agenda", watched)
    x = np.arange(640.0)
    y = (x >= 128) ^ (x % 10 == 0)
    gt.DecisionTreeClassifier(max_depth=2, max_bins=255, device="cuda").fit(x[:, None], y)
    assert tiles[0] == 10 and tiles[1] <= 3


def test_a_layer_takes_at_most_four_launches(launches):
    X, y = awkward_table(np.random.default_rng(0), 600, 5, 2)
    counts = []
    for depth in (1, 2, 7):
        launches.clear()
        gt.RandomForestClassifier(4, max_depth=depth, device="cuda", random_state=0).fit(X, y)
        counts.append(launches.total())
    assert 0 < counts[2] - counts[1] <= 5 * 4


def test_long_columns_with_negative_nans_are_binned_alike(gpu, forbid_cpu, monkeypatch):
    from gputrees.kernels.cuda import backend

    monkeypatch.setattr(backend, "LONG_COLUMN", 10)
    X, y = awkward_table(np.random.default_rng(1), 400, 40, 2)
    X[::3, 0] = -np.nan
    model = gt.RandomForestClassifier(2, max_depth=3, max_bins=31, random_state=0)
    assert_devices_agree(model, X, y, forbid_cpu)
