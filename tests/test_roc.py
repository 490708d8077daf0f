import numpy as np
import pytest
from sklearn import metrics
from support import needs_oracles, oracle, oracle_data

import gputrees as gt


@needs_oracles
def test_everything_matches_proc():
    (X, y), expected = oracle_data("asah"), oracle("roc.json")
    for name, theirs in expected["scores"].items():
        fpr, tpr, thresholds = curve = gt.roc_curve(y, X[name], "Poor")
        ours = [curve.auc, curve.auc_variance, *curve.auc_interval()]
        np.testing.assert_allclose(
            ours, [theirs["auc"], theirs["delong_variance"], *theirs["delong_ci95"]], rtol=1e-9
        )
        np.testing.assert_allclose(
            [fpr, tpr], [theirs["curve"]["fpr"], theirs["curve"]["tpr"]], atol=1e-9
        )
        np.testing.assert_allclose(thresholds[1:], theirs["curve"]["score_at_least"][1:])
    for pair in expected["paired_tests"]:
        result = gt.compare_roc(y, X[pair["a"]], X[pair["b"]], "Poor")
        np.testing.assert_allclose([result.z, result.p_value], [pair["z"], pair["p"]], rtol=1e-9)
        assert (np.prod(result.interval()) > 0) == (pair["p"] < 0.05)


def test_ties_match_scikit_learn_on_either_device(device, request):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 500), rng.integers(0, 20, (2, 500)) / 7
    put = request.getfixturevalue("gpu").asarray if device == "cuda" else np.asarray
    curve = gt.roc_curve(put(y), put(scores[0]))
    for ours, theirs in zip(
        curve, metrics.roc_curve(y, scores[0], drop_intermediate=False), strict=True
    ):
        assert (ours == put(theirs)).all()
    difference = metrics.roc_auc_score(y, scores[0]) - metrics.roc_auc_score(y, scores[1])
    assert gt.compare_roc(put(y), *map(put, scores)).difference == pytest.approx(difference)
    assert gt.compare_roc(put(y), put(scores[0]), put(2 * scores[0])).p_value == 1


def test_delong_does_not_overflow():
    curve = gt.roc_curve(np.repeat([0, 1], 100_000), np.repeat([0, 1, 1, 2], 50_000))
    assert (curve.auc, round(curve.auc_variance**0.5, 6)) == (0.875, 0.000559)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 1], [0, 1]), "only one class"),
        (([0, 1], [0, np.nan]), r"score\[1\] is nan"),
        (([0, 1], [0, 1, 2]), "y has 2 rows but score has 3"),
        ((["a", "b"], [0, 1]), "Pass it as pos_label"),
        (([1, 2], [0, 1]), "Pass it as pos_label"),
        ((["a", "b"], [0, 1], "c"), "pos_label='c' is not among"),
        (([0, 1], np.eye(2)), "score must be one column"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gt.roc_curve(*arguments)
