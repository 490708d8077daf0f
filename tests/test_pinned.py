"""The trees and bags of a seed are those that the last release gave."""

import json

import pinned
import pytest

RECORDED = json.loads(pinned.HASHES.read_text())


@pytest.mark.parametrize("name", pinned.CASES)
def test_a_seed_gives_the_pinned_trees(name):
    assert pinned.digest_of_fit(name) == RECORDED["fits"][name]


def test_saved_models_draw_the_pinned_bags():
    assert pinned.digests_of_bags() == RECORDED["bags"]
