"""A cluster of processes on this machine grows the one-machine model."""

import os
from pathlib import Path

import pytest
from sklearn.base import clone
from support import assert_same_model, random_table

import gputrees as gt

dask = pytest.importorskip("distributed")

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    with dask.Client(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", set_as_default=False
    ) as client:
        yield client


def assert_grows_alike(model, client):
    X, y = random_table(0, 400)
    model.set_params(oob_score=True, random_state=0, device="cpu")
    alone = clone(model).fit(X, y)
    assert gt.distributed.fit(model, X, y, client) is model
    assert_same_model(model, alone)


@pytest.mark.parametrize(
    "model",
    [gt.RandomForestClassifier(30), gt.BaggingClassifier(gt.C45Classifier(), 25)],
    ids=["forest", "c45"],
)
def test_two_workers_grow_the_same_model(model, client):
    assert_grows_alike(model, client)


def test_a_worker_may_die_midway(client, tmp_path):
    class DieOnce(dask.WorkerPlugin):
        def __init__(self, marker):
            self.marker, self.n_started = marker, 0

        def transition(self, key, start, finish, **_):
            self.n_started += finish == "executing" and "grow_range" in str(key)
            if self.n_started == 2 and not Path(self.marker).exists():
                Path(self.marker).touch()
                os._exit(1)

    client.register_plugin(DieOnce(str(tmp_path / "died")))
    assert_grows_alike(gt.RandomForestRegressor(40), client)
    assert (tmp_path / "died").exists()


def test_a_local_cluster_is_the_default():
    assert_grows_alike(gt.RandomForestClassifier(30), None)


def test_boosting_is_refused_by_name():
    with pytest.raises(ValueError, match="not AdaBoostClassifier"):
        gt.distributed.fit(gt.AdaBoostClassifier(), [[0], [1]], [0, 1])


@pytest.mark.parametrize(
    "as_given", [lambda client: client.cluster, lambda client: client.scheduler.address]
)
def test_a_cluster_or_an_address_will_do(as_given, client):
    assert_grows_alike(gt.RandomForestClassifier(20), as_given(client))


def test_workers_that_join_later_find_tasks(client, monkeypatch):
    submit, sent = client.submit, []
    monkeypatch.setattr(client, "nthreads", dict)
    monkeypatch.setattr(
        client, "submit", lambda *given, **options: sent.append(1) or submit(*given, **options)
    )
    assert_grows_alike(gt.RandomForestClassifier(30), client)
    assert len(sent) > 30
