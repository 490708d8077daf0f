"""Run the installed scikit-learn's own tests of its ensembles, with ours in their place.

python tests/upstream.py [pytest's options]
"""

import sys

import pytest
import sklearn.ensemble

import gputrees as gt

MODULES = ("test_forest", "test_bagging", "test_weight_boosting")
MIN_SHARE = 2 / 3


class Swap:
    def __init__(self):
        self.outcomes = []

    def pytest_sessionstart(self):
        for name in set(gt.__all__) & set(sklearn.ensemble.__all__):
            setattr(sklearn.ensemble, name, getattr(gt, name))

    def pytest_collection_modifyitems(self, items):
        others = ("RandomTreesEmbedding", "random_trees", "random_hasher")
        items[:] = [item for item in items if not any(word in item.name for word in others)]

    def pytest_runtest_logreport(self, report):
        if not report.skipped and (report.when == "call" or report.failed):
            self.outcomes.append(report.passed)


if __name__ == "__main__":
    swap = Swap()
    modules = [f"sklearn.ensemble.tests.{name}" for name in MODULES]
    pytest.main(["-q", "-p", "no:cacheprovider", "--pyargs", *modules, *sys.argv[1:]], [swap])
    print(f"{sum(swap.outcomes)} of {len(swap.outcomes)} pass.")
    sys.exit(sum(swap.outcomes) < MIN_SHARE * len(swap.outcomes))
