"""Gradient boosting against a plain reference, on both devices, and on awkward tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from support import assert_devices_agree, assert_same_model, random_table

import gputrees as gt
from gputrees.kernels.cpu import backend

Classifier, Regressor = gt.GradientBoostedTreesClassifier, gt.GradientBoostedTreesRegressor
PLAIN = {"subsample": 1.0, "max_features": None, "early_stopping": False}
LOSSES = {
    "two classes": (2, {}),
    "four classes": (4, {}),
    "squared_error": (0, {}),
    "poisson": (0, {"loss": "poisson"}),
    "gamma": (0, {"loss": "gamma"}),
    "tweedie": (0, {"loss": "tweedie", "tweedie_power": 1.3}),
    "absolute_error": (0, {"loss": "absolute_error"}),
    "quantile": (0, {"loss": "quantile", "quantile": 0.83}),
}
POWERS = {"poisson": 1.0, "tweedie": 1.3, "gamma": 2.0}  # of the mean, as which the variance goes


def case(loss, seed=0, n_rows=300, **table):
    n_classes, options = LOSSES[loss]
    X, y = random_table(seed, n_rows, n_classes, **table)
    model = (Classifier if n_classes else Regressor)(random_state=seed, **options)
    y = np.exp(y / 2) if loss in POWERS else y
    return model, X, np.floor(y) if loss in ("poisson", "tweedie") else y


def slopes(loss, scores, y):
    """(rows, outputs) gradients and curvatures."""
    if loss.endswith("classes"):
        shares = expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)
        return shares - (y[:, None] == np.unique(y)[-scores.shape[1] :]), shares * (1 - shares)
    if loss in POWERS:
        power = POWERS[loss]
        fitted, seen = np.exp((2 - power) * scores), y[:, None] * np.exp((1 - power) * scores)
        return fitted - seen, (2 - power) * fitted + (power - 1) * seen
    return scores - y[:, None], np.ones_like(scores)


def plain_leaves(X, gradient, curvature, rows, depth):
    """Each leaf's rows, by trying every cut with the gaps on either side."""

    def purity(chosen):
        return gradient[chosen].sum() ** 2 / (curvature[chosen].sum() + 1.0)

    best, sides = purity(rows), None
    for values in X[rows].T if depth else ():
        for cut in np.unique(values[~np.isnan(values)]):
            for left in (values <= cut, ~(values > cut)):
                score = purity(rows[left]) + purity(rows[~left])
                if min(left.sum(), (~left).sum()) >= 5 and score > best + 1e-9:
                    best, sides = score, (rows[left], rows[~left])
    if sides is None:
        return [rows]
    return [
        leaf for side in sides for leaf in plain_leaves(X, gradient, curvature, side, depth - 1)
    ]


@pytest.mark.parametrize("loss", list(LOSSES)[:6])
def test_rounds_equal_a_plain_reference(loss):
    model, X, y = case(loss, 1, 150, levels=())
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model.set_params(n_estimators=4, max_depth=3, learning_rate=0.3, **PLAIN)
    model.set_params(l2_regularization=1, min_samples_leaf=5).fit(X, y, weights)
    weights /= weights.mean()
    start = np.array([np.average(y, weights=weights)])
    if loss.endswith("classes"):
        start = np.log(np.bincount(y, weights))
        start = np.diff(start) if len(start) == 2 else start
    scores = np.tile(np.log(start) if loss in POWERS else start, (len(y), 1))
    for _ in range(4):
        gradients, curvatures = (array * weights[:, None] for array in slopes(loss, scores, y))
        for score, gradient, curvature in zip(scores.T, gradients.T, curvatures.T, strict=True):
            for rows in plain_leaves(X.to_numpy(), gradient, curvature, np.arange(len(y)), 3):
                score[rows] -= 0.3 * gradient[rows].sum() / (curvature[rows].sum() + 1.0)
    if loss == "four classes":
        np.testing.assert_allclose(model.predict_proba(X), softmax(scores, axis=1), atol=1e-9)
    else:
        ours = getattr(model, "decision_function", model.predict)(X)
        link = np.exp if loss in POWERS else np.asarray
        np.testing.assert_allclose(ours, link(scores[:, 0]), atol=1e-8)


@pytest.mark.parametrize("quantile", [0.5, 0.83])
def test_refitted_leaves_hold_their_rows_quantile(quantile):
    X, y = random_table(2, 400, 0, levels=())
    model = Regressor(1, loss="quantile", quantile=quantile, learning_rate=1, max_depth=2, **PLAIN)
    leaves = pd.Series(y).groupby(model.fit(X, y).apply(X)[:, 0])
    expected = leaves.transform(np.quantile, quantile, method="averaged_inverted_cdf")
    assert leaves.ngroups == 4
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-12)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_devices_agree(loss, is_weighted, gpu, forbid_cpu):
    model, X, y = case(loss, 3 + is_weighted, 250, levels=(2, 5, 40))
    model.set_params(n_estimators=3, max_depth=4, early_stopping=not is_weighted)
    weights = np.random.default_rng(0).lognormal(size=len(y)) if is_weighted else None
    model.set_params(validation_fraction=0.4)
    on_gpu = assert_devices_agree(model, X, y, forbid_cpu, weights)
    assert len(on_gpu.validation_score_) == 4 * (not is_weighted)


@pytest.mark.parametrize(
    ("n_rows", "options"),
    [
        (20_000, {"max_depth": 3}),
        (1500, {"max_depth": None, "min_samples_leaf": 1}),
        (300, {"monotonic_cst": {"normal": -1, "few": 1}}),
        (3, {"min_samples_leaf": 1}),
    ],
    ids=["many tiles", "wide layers", "monotone", "tiny"],
)
def test_devices_agree_on_any_shape(n_rows, options, gpu, forbid_cpu):
    model, X, y = case("squared_error", 5, n_rows, levels=())
    model.set_params(n_estimators=2, early_stopping=False, **options)
    assert_devices_agree(model, X, y, forbid_cpu)


def test_a_round_takes_four_launches_a_layer(launches):
    model, X, y = case("four classes", levels=())
    counts = []
    for n_rounds in (2, 3):
        launches.clear()
        model.set_params(n_estimators=n_rounds, max_depth=3, device="cuda", **PLAIN).fit(X, y)
        counts.append(launches.total())
    assert counts[1] - counts[0] == 4 * 3 + 3


@pytest.mark.parametrize("loss", LOSSES)
def test_threads_do_not_matter(loss, monkeypatch):
    monkeypatch.setattr(backend, "MIN_GROUP_CELLS", 1)
    model, X, y = case(loss, 6, 9000)
    one, *others = (
        clone(model).set_params(n_estimators=4, n_jobs=n, device="cpu").fit(X, y) for n in (1, 2, 5)
    )
    for other in others:
        assert_same_model(one, other)
        np.testing.assert_array_equal(one.validation_score_, other.validation_score_)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_refit_beside_the_held_out_runs_is_the_same(loss):
    model, X, y = case(loss, 6, 500)
    model.set_params(n_estimators=400, learning_rate=0.3, n_iter_no_change=12, device="cpu")
    in_turn, beside = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 3))
    assert 1 <= in_turn.n_estimators_ < 400
    assert_same_model(in_turn, beside)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_warm_start_continues_the_same_model(loss):
    model, X, y = case(loss, 7, levels=(3, 60))
    model.set_params(n_estimators=9, early_stopping=False)
    grown = clone(model).set_params(n_estimators=4, warm_start=True).fit(X, y)
    grown.set_params(n_estimators=9).fit(X, y)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    np.testing.assert_allclose(*(getattr(fitted, method)(X) for fitted in (grown, model.fit(X, y))))


def test_stopping_keeps_the_best_round_on_given_rows(capsys):
    model, X, y = case("squared_error", 8, 600)
    model.set_params(learning_rate=0.3, n_iter_no_change=7, verbose=1)
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    assert len(model.validation_score_) == 1 + model.n_estimators_ + 7
    assert model.validation_score_.argmax() == model.n_estimators_
    losses = [np.mean((stage - y[400:]) ** 2) / 2 for stage in model.staged_predict(X[400:])]
    np.testing.assert_allclose(-model.validation_score_[1:-7], losses)
    assert "validation score" in capsys.readouterr().err


def test_a_refit_takes_a_quarter_more_rounds():
    model, X, y = case("two classes", 9)
    model.fit(X, y)
    assert model.n_estimators_ == round(1.25 * model.validation_score_.argmax()) > 10


@pytest.mark.parametrize("loss", ["two classes", "four classes", "squared_error"])
def test_an_identifier_is_not_learned_by_heart(loss):
    model, X, y = case(loss, 10, 3000, levels=(5,))
    named = X.assign(name=[f"row {row}" for row in range(len(y))])
    plain, with_name = (
        clone(model).fit(table[:1500], y[:1500]).score(table[1500:], y[1500:])
        for table in (X, named)
    )
    assert with_name > plain - 0.02


@pytest.mark.parametrize("loss", ["two classes", "squared_error", "poisson"])
def test_monotone_predictions_never_turn(loss):
    model, X, y = case(loss, 11)
    model.set_params(n_estimators=30, monotonic_cst={"normal": 1, "skewed": -1}).fit(X, y)
    predict = getattr(model, "decision_function", model.predict)
    for column, direction in model.monotonic_cst.items():
        path = [predict(X.assign(**{column: value})) for value in np.linspace(-3, 6, 25)]
        assert (direction * np.diff(path, axis=0)).min() >= 0
    assert np.ptp([predict(X.assign(normal=value)).mean() for value in (-3, 3)]) > 0.1


@pytest.mark.parametrize("loss", LOSSES)
def test_the_scale_of_the_weights_does_not_matter(loss):
    model, X, y = case(loss, 12)
    weights = np.arange(len(y)) % 4
    small, big = (
        clone(model).set_params(n_estimators=5).fit(X, y, weights * factor)
        for factor in (2**-40, 2**40)
    )
    np.testing.assert_array_equal(small.apply(X), big.apply(X))
    np.testing.assert_array_equal(small.predict(X), big.predict(X))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l2", [0.0, 1.0])
def test_separable_classes_stay_finite(n_classes, l2):
    y = np.arange(90) % n_classes
    model = Classifier(learning_rate=1.0, l2_regularization=l2, early_stopping=False)
    assert np.isfinite(model.fit(y[:, None], y).decision_function(y[:, None])).all()
    assert model.predict_proba(y[:, None])[np.arange(90), y].min() > 0.999


def test_a_class_of_one_row_is_never_held_out():
    X, y = np.arange(201.0)[:, None], np.arange(201) // 100
    shares = Classifier(min_samples_leaf=1, random_state=0).fit(X, y).predict_proba(X)
    assert (shares[:200].argmax(axis=1) == y[:200]).all() and shares[200, 2] > 0.1


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_small_steps_on_a_big_target_are_learned(loss):
    X = np.arange(200.0)[:, None] // 2
    y = 1e9 + 0.001 * (X[:, 0] // 25)
    model = Regressor(400, loss=loss, **PLAIN).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=0, atol=5e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "quantile"}, "go together"),
        ({"loss": "poisson"}, "poisson"),
        ({"loss": "absolute_error", "monotonic_cst": {"few": 1}}, "would break monotonic_cst"),
        ({"max_bins": 256}, "max_bins"),
    ],
)
def test_impossible_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**options).fit(*random_table(0, 50, 0))
