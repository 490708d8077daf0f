"""Comparing models, and the HTML report."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from support import random_table

import gputrees as gt

HOSTILE = '<img src="x.png"><script>alert(1)</script>'


def test_a_comparison_is_the_corrected_t_test():
    X, y = random_table(0, 300, 2, gaps=0, levels=())
    models = {"stump": gt.DecisionTreeClassifier(max_depth=1), "line": LogisticRegression()}
    folds = KFold(5)
    best, other = gt.compare_models(models, X, y, cv=folds)
    line, stump = (
        cross_val_score(models[m], X, y, cv=folds, scoring="roc_auc") for m in ("line", "stump")
    )
    assert best["model"] == "line" and best["p_value"] == 1 and other["seconds"] > 0
    error = stump.std(ddof=1) * (1 / 5 + 1 / 4) ** 0.5
    np.testing.assert_allclose(
        [other["low"], other["high"]], stats.t.interval(0.95, 4, stump.mean(), error)
    )
    t = stats.ttest_rel(line, stump).statistic * (1 / 5 / (1 / 5 + 1 / 4)) ** 0.5
    assert other["p_value"] == pytest.approx(2 * stats.t.sf(t, 4))


@pytest.mark.parametrize("cv", [2, 3, 5, 10])
def test_on_noise_the_interval_holds_the_truth(cv):
    rng, hits = np.random.default_rng(cv), []
    for _ in range(100):
        X, y = rng.normal(size=(100, 3)), rng.integers(0, 2, 100)
        (found,) = gt.compare_models({"tree": gt.DecisionTreeClassifier(max_depth=3)}, X, y, cv=cv)
        hits.append(found["low"] <= 0.5 <= found["high"])
    assert np.mean(hits) >= 0.9


def test_comparisons_honour_weights_and_groups_or_refuse():
    X, y = random_table(1, 200, 2, gaps=0, levels=())
    weights, fold = np.arange(200) % 4, np.arange(200) % 3
    models = {
        "tree": make_pipeline(gt.DecisionTreeClassifier(max_depth=2)),
        "none": DummyClassifier(),
    }
    tables = []
    for rows, given in (np.arange(200), weights), (np.arange(200).repeat(weights), None):
        cv = [(np.flatnonzero(fold[rows] != n), np.flatnonzero(fold[rows] == n)) for n in range(3)]
        tables.append(
            pd.DataFrame(
                gt.compare_models(models, X.iloc[rows], y[rows], cv=cv, sample_weight=given)
            )
        )
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in tables), rtol=0.01)
    copies = np.arange(200).repeat(3)
    nearest = {"nearest": KNeighborsClassifier(1)}
    (found,) = gt.compare_models(nearest, X.iloc[copies], copies % 2, groups=copies)
    assert found["score"] < 0.6
    with pytest.raises(ValueError, match="'nearest' takes no sample_weight"):
        gt.compare_models(nearest, X, y, sample_weight=weights)


def test_an_error_cannot_rank_the_worst_model_first():
    X, y = random_table(1, 100, 0)
    models = {"tree": gt.DecisionTreeRegressor(max_depth=2)}
    with pytest.raises(ValueError, match="higher for better"):
        gt.compare_models(models, X, y, scoring=mean_squared_error)
    ways = r2_score, lambda model, X, y: model.score(X, y), None
    assert len({gt.compare_models(models, X, y, scoring=way)[0]["score"] for way in ways}) == 1


def test_out_of_bag_scores_are_weighted():
    X, y = random_table(1, 300, 0)
    weights = np.random.default_rng(0).uniform(0.2, 2, 300)
    forest = gt.RandomForestRegressor(oob_score=True, random_state=0).fit(X, y, weights)
    expected = pytest.approx(r2_score(y, forest.oob_prediction_, sample_weight=weights))
    assert forest.oob_score_ == expected == gt.oob_curve(forest, X, y).scores[-1]
    with pytest.raises(ValueError, match="takes no sample_weight"):
        forest.set_params(oob_score=lambda truth, guess: 0).fit(X, y, weights)


def page_of(model, X, y, folder, **options):
    gt.report(model, X, y, folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "model",
    [
        gt.CHAIDClassifier(),
        gt.CARTRegressor(),
        gt.C45Classifier(),
        gt.RandomForestClassifier(5),
        gt.GradientBoostedTreesRegressor(5),
        gt.AdaBoostClassifier(n_estimators=3),
        gt.DecisionGraphClassifier(),
    ],
    ids=repr,
)
def test_a_report_knows_its_rows_and_takes_weights_as_copies(model, tmp_path):
    X, y = random_table(0, 500, 2 * model._classifies)
    model = clone(model).fit(X[:300], y[:300])
    assert "come from the training rows" in page_of(model, X[:300], y[:300], tmp_path)
    assert "include all the training rows" in page_of(model, X, y, tmp_path)
    weights = np.arange(200) % 3
    rows = np.arange(300, 500).repeat(weights)
    pages = (
        page_of(model, X[300:], y[300:], tmp_path, sample_weight=weights),
        page_of(model, X.iloc[rows], y[rows], tmp_path),
    )
    weighted, repeated = (
        re.search(r'<div class="cards">.*What drives', page, re.S)[0] for page in pages
    )
    assert weighted == repeated and "not the training table" in pages[0]


def test_a_reports_auc_is_delongs(tmp_path):
    X, y = random_table(0, 2000, 2)
    forest = gt.RandomForestClassifier(9, max_depth=3).fit(X, y)
    curve = gt.roc_curve(y, forest.predict_proba(X)[:, 1])
    shown = re.search(
        r"AUC<br><strong>(.*?)<.*?interval (.*?) to (.*?)<", page_of(forest, X, y, tmp_path), re.S
    )
    np.testing.assert_allclose(
        np.array(shown.groups(), float), [curve.auc, *curve.auc_interval()], atol=6e-4
    )


def test_a_workbook_becomes_a_weighted_report(run, tmp_path):
    X, y = random_table(0, 600, 2)
    table = X.assign(buys=np.where(y, "yes", "no"), weight=np.where(y, 0.25, 1.5))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"note": ["none"]}).to_excel(book, sheet_name="notes")
        table.to_excel(book, sheet_name="answers", index=False)
    given = "a.xlsx --sheet answers --target buys --weight weight"
    assert run(f"fit {given} --model chaid --set first_split=few")[0] == 0
    assert run("report model.gtrees a.xlsx --sheet answers")[0] == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "with 14.3% of them" in page and "come from the training rows" in page
    assert run(f"compare {given} --models chaid,cart --folds 3")[1].split()[:3] == [
        "model",
        "AUC",
        "low",
    ]


def test_a_browser_folds_a_branch_and_fetches_nothing(tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    X, y = random_table(0, 600, 2)
    X = X.rename(columns={"normal": HOSTILE}).replace("level 1", HOSTILE)
    y = pd.Series(np.where(y, HOSTILE, "0"), name=HOSTILE)
    page_of(gt.CHAIDClassifier(first_split="text5", alpha_merge=0.9).fit(X, y), X, y, tmp_path)
    address, events = (tmp_path / "report.html").as_uri(), []
    with api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, viewport={"width": 360, "height": 700})
        for event in ("request", "console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(getattr(what, "url", what)))
        page.goto(address)
        child = page.locator(".tree .box").nth(1)
        assert child.is_visible() and HOSTILE in page.locator(".tree").inner_text()
        page.locator(".tree summary").first.click()
        assert not child.is_visible() and page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert events == [address]
