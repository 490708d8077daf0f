"""A cluster of processes on this machine grows the one-machine model."""

import asyncio
import os
import pickle
import socket
import time
from functools import reduce
from importlib import import_module
from itertools import count, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from support import assert_same_model, big_table, random_table

import gputrees as gt
from gputrees.distributed import cluster, partitions
from gputrees.distributed.cluster import Parcel
from gputrees.distributed.rounds import Shards
from gputrees.growth.gradient.shards import ShardedRun, divided, joined

dask = pytest.importorskip("distributed")

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    settings = {
        # Some time after a worker dies, Dask closes its successor for good if that is down as well.
        "distributed.deploy.lost-worker-timeout": "1h",
        "distributed.worker.multiprocessing-method": "spawn" if os.name == "nt" else "forkserver",
    }
    shape = {"n_workers": 2, "threads_per_worker": 1}
    with import_module("dask").config.set(settings):
        if os.name != "nt":  # so that each new worker need not import these again
            dask.utils.get_mp_context().set_forkserver_preload(
                ["gputrees", "dask.dataframe", "distributed"]
            )
        with dask.Client(**shape, dashboard_address="127.0.0.1:0", set_as_default=False) as client:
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


def in_partitions(table, edges):
    frames = pytest.importorskip("dask.dataframe")
    return frames.from_map(lambda span: table[slice(*span)], list(pairwise(edges)), meta=table[:0])


Boosting = gt.GradientBoostedTreesRegressor
SHARED = {
    "forest": gt.RandomForestClassifier(25, oob_score=True),
    "chaid": gt.BaggingClassifier(gt.CHAIDClassifier(), 3),
    "classes": gt.GradientBoostedTreesClassifier(12, max_depth=3, validation_fraction=0.4),
    "median": Boosting(6, loss="absolute_error", scoring="r2", validation_fraction=0.5),
}


@pytest.mark.parametrize("edges", [(0, 600), (0, 0, 1, 250, 250, 600)], ids=len)
@pytest.mark.parametrize("name", SHARED)
def test_a_frame_in_any_partitions_gives_the_same_model(name, edges, client):
    table = big_table()
    frame, X = in_partitions(table, edges), table.drop(columns=["y", "w"])
    model = clone(SHARED[name]).set_params(random_state=0, device="cpu")
    alone = clone(model).fit(X, table["y"], table["w"])
    gt.distributed.fit(model, frame, "y", client, sample_weight="w")
    assert model.digest() == alone.digest()
    assert_same_model(model, alone)
    np.testing.assert_array_equal(*(getattr(m, "validation_score_", 0) for m in (model, alone)))
    predicted = gt.distributed.predict(model, frame).compute(scheduler=client)
    np.testing.assert_array_equal(predicted, alone.predict(X))
    if name == "forest":
        shares = gt.distributed.predict(model, frame, proba=True).compute(scheduler=client)
        np.testing.assert_array_equal(shares[[0, 1, 2]], alone.predict_proba(X))


def test_no_row_passes_through_the_client(client, monkeypatch):
    monkeypatch.setattr(partitions.Partitions, "read", None)
    monkeypatch.setattr(partitions.Partitions, "map", None)
    frame = in_partitions(big_table(), (0, 300, 600))
    with pytest.warns(UserWarning, match="no out-of-bag prediction"):
        gt.distributed.fit(gt.RandomForestClassifier(2, oob_score=True), frame, "y", client)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_shards_of_rows_boost_alike_on_each_device(n_classes, device):
    X, y = random_table(1, 9000 if n_classes == 0 else 300, n_classes)
    kind = gt.GradientBoostedTreesClassifier if n_classes else Boosting
    model = kind(
        2, max_depth=4, validation_fraction=0.5, warm_start=True, random_state=0, device="cpu"
    )

    def start(backend, options, plan, keeps_trees):
        held = [Shards(Parcel((options, part, 2, device, 0))) for part in divided(plan, [1, 9])]
        asked = count()

        def ask(orders):
            number = next(asked)
            return joined([shards.obey(number, pickle.dumps(orders)) for shards in held])

        return ShardedRun(SimpleNamespace(ask=ask), backend, options, plan, keeps_trees)

    sharded = clone(model)._become(model._learn(X, y, None, starter=start))
    assert_same_model(sharded, model.fit(X, y))


def die_at_call(module, name, n_calls, marker):
    """Run on each worker. The first to make so many calls is killed."""
    owner, calls = import_module(module), count(1)
    *path, name = name.split(".")
    owner = reduce(getattr, path, owner)
    real = getattr(owner, name)

    def dying(*arguments):
        if next(calls) == n_calls and not marker.exists():
            marker.touch()
            os._exit(1)
        return real(*arguments)

    setattr(owner, name, dying)


@pytest.mark.parametrize("is_frame", [False, True])
@pytest.mark.parametrize(
    ("model", "place"),
    [
        (gt.RandomForestRegressor(40), ("gputrees.distributed.members", "join_trees", 3)),
        (Boosting(20, early_stopping=False), ("gputrees.distributed.rounds", "Shards.obey", 30)),
    ],
    ids=["forest", "boosting"],
)
def test_a_worker_may_die_midway(model, place, is_frame, client, tmp_path):
    table = big_table().drop(columns="w")
    model = clone(model).set_params(random_state=0, device="cpu")
    in_memory = table.drop(columns="y"), table["y"]
    given = (in_partitions(table, (0, 200, 400, 600)), "y") if is_frame else in_memory
    client.wait_for_workers(2, timeout=120)
    client.run(die_at_call, *place, tmp_path / "died")
    assert (
        gt.distributed.fit(model, *given, client).digest() == clone(model).fit(*in_memory).digest()
    )
    assert (tmp_path / "died").exists()


def test_workers_out_of_memory_end_the_fit(client, monkeypatch):
    def set_status(status, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False
        dask_worker.status = dask.core.Status[status]

    monkeypatch.setattr(cluster, "PAUSED_SECONDS", 0)
    client.wait_for_workers(2, timeout=120)
    client.run(set_status, "paused")
    try:
        with pytest.raises(MemoryError, match=r"\d+ of [\d,]+ MB.*encoded table"):
            gt.distributed.fit(gt.RandomForestClassifier(4), *random_table(0), client)
    finally:
        client.run(set_status, "running")


def test_an_interrupt_cancels_the_tasks(client, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def are_known(dask_scheduler):
        return any("grow_range" in str(key) for key in dask_scheduler.tasks)

    monkeypatch.setattr(cluster.Cluster, "result", interrupt)
    with pytest.raises(KeyboardInterrupt) as kept:
        gt.distributed.fit(gt.RandomForestClassifier(999, device="cpu"), *random_table(0), client)
    looks = (time.sleep(0.1) or client.run_on_scheduler(are_known) for _ in range(100))
    assert not all(looks) and kept.traceback


@pytest.mark.parametrize("is_frame", [False, True])
def test_workers_in_this_process_boost_under_a_notebooks_event_loop(is_frame):
    table = big_table().drop(columns="w")
    model = Boosting(5, random_state=0, device="cpu")
    in_memory = table.drop(columns="y"), table["y"]
    given = (in_partitions(table, (0, 300, 600)), "y") if is_frame else in_memory

    async def cell():
        shape = {"processes": False, "n_workers": 2, "threads_per_worker": 1}
        with dask.Client(**shape, dashboard_address="127.0.0.1:0", set_as_default=False) as client:
            return gt.distributed.fit(clone(model), *given, client)

    assert_same_model(asyncio.run(cell()), model.fit(*in_memory))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(OSError, match=f"No Dask scheduler answers at {address}"):
            gt.distributed.fit(gt.RandomForestClassifier(), *random_table(0), address)


def test_the_command_line_joins_a_scheduler(client, run, tmp_path):
    big_table().to_parquet(tmp_path / "rows.parquet")
    fit = "fit rows.parquet --target y --model boosting --set n_estimators=3 -o"
    assert run(f"{fit} a --scheduler {client.scheduler.address}")[0] == run(f"{fit} b")[0] == 0
    assert gt.load(tmp_path / "a").digest() == gt.load(tmp_path / "b").digest()


def test_a_local_cluster_is_the_default():
    with import_module("dask").config.set({"distributed.worker.multiprocessing-method": "spawn"}):
        assert_grows_alike(gt.RandomForestClassifier(30), None)


def test_adaboost_is_refused_by_name():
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
