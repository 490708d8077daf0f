"""The host's side of the GPU: arguments, several devices, and the choice between CPU and GPU."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from support import assert_same_model, random_table

import gputrees as gt
from gputrees import device as devices

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = (X[:, 0] + RNG.normal(size=120) > 0).astype(np.int64)


def describe_arguments(_, matrix, pair, out):
    """Numba's own view of its arguments."""
    out[0], out[1], out[2] = matrix.size, matrix.itemsize, matrix[1, 2]
    out[3], out[4] = matrix.shape
    out[5], out[6] = matrix.strides
    out[7], out[8], out[9] = pair[0], pair[1][0], pair[1][1]


def test_numba_still_lays_arguments_out_as_we_do(gpu):
    from gputrees.kernels.runtime import cuda_arguments as arguments
    from gputrees.kernels.runtime import cuda_compiler as compiler

    describe_arguments.__module__ = compiler.__name__  # only the package's own functions compile
    matrix, out = gpu.arange(24, dtype=np.float32).reshape(4, 6)[::2, 1:], gpu.zeros(10)
    pair = arguments.Flat((-7, (True, 0.25)))
    compiler.launch(describe_arguments, 1, (matrix, pair, out))
    assert out.get().tolist() == [10, 4, 15, 2, 5, 48, 4, -7, 1, 0.25]


def test_a_host_array_is_refused(gpu):
    from gputrees.kernels.cuda import rows
    from gputrees.kernels.runtime import cuda_compiler as compiler

    with pytest.raises(TypeError, match="device arrays"):
        compiler.launch(rows.double, 2, (np.ones(2),))


@pytest.fixture
def second_gpu(gpu):
    """Moves an array to GPU 1, while GPU 0 stays the current one."""
    if gpu.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")

    def move(array):
        with gpu.cuda.Device(1):
            return gpu.asarray(array)

    yield move
    assert gpu.cuda.runtime.getDevice() == 0


@pytest.mark.parametrize(
    ("device", "used"),
    [("auto", "cuda:1"), ("cuda", "cuda:1"), ("cuda:1",) * 2, ("cuda:0",) * 2, ("cpu",) * 2],
)
@pytest.mark.parametrize(
    "model",
    [
        gt.RandomForestClassifier(12, max_depth=3, class_weight="balanced"),
        gt.AdaBoostClassifier(n_estimators=2),
        gt.AdaBoostRegressor(n_estimators=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_data_on_another_gpu_stays_there(model, device, used, second_gpu):
    expected = clone(model).set_params(device="cpu", random_state=0).fit(X, Y, 1 + Y)
    rows, labels = second_gpu(X), second_gpu(Y)
    model = clone(expected).set_params(device=device).fit(rows, labels, second_gpu(1 + Y))
    assert model.device_ == used
    assert_same_model(model, expected)
    assert model.score(rows, labels) == expected.score(X, Y)
    for method in ("predict", "predict_proba", "apply", "decision_function"):
        if hasattr(model, method):
            result = getattr(model, method)(rows)
            assert result.device.id == 1
            np.testing.assert_array_equal(result.get(), getattr(expected, method)(X))
    if hasattr(model, "staged_predict"):
        *_, last = model.staged_predict(rows)
        np.testing.assert_array_equal(last.get(), expected.predict(X))


def test_functions_and_foreign_arrays_work_on_another_gpu(second_gpu):
    rows, labels, score = second_gpu(X), second_gpu(Y), second_gpu(X[:, 0])
    foreign = SimpleNamespace(__cuda_array_interface__=rows.__cuda_array_interface__)
    forest = gt.RandomForestClassifier(3, max_depth=2, random_state=0).fit(foreign, Y)
    assert forest.device_ == "cuda:1"
    np.testing.assert_array_equal(
        gt.oob_permutation_importance(forest, rows, labels).importances,
        gt.oob_permutation_importance(forest, X, Y).importances,
    )
    assert gt.roc_curve(labels, score).auc == gt.roc_curve(Y, X[:, 0]).auc
    committee = gt.BaggingRegressor(KNeighborsRegressor(), 2, device="cuda:0").fit(rows, labels)
    np.testing.assert_array_equal(committee.predict(rows).get(), committee.predict(X))


def test_no_context_is_left_on_the_stack(gpu, monkeypatch):
    from gputrees.kernels.cuda.toolkit import cuda

    monkeypatch.setattr(cuda, "select_device", lambda _: pytest.fail("it pushes and never pops"))
    assert gt.RandomForestClassifier(2, device="cuda").fit(X, Y).predict(X).shape == (120,)


def test_a_fitted_forest_is_not_uploaded_again(gpu, monkeypatch):
    from gputrees.kernels.cuda.backend import CudaBackend

    model = gt.RandomForestClassifier(3, device="cuda").fit(X, Y)
    monkeypatch.setattr(CudaBackend, "upload", lambda *_: pytest.fail("uploaded"))
    assert model.score(X, Y) > 0.8


def test_the_gpu_is_chosen_where_it_repays_its_start_and_its_compiling(monkeypatch):
    def repays(cpu_seconds, n_jobs):
        return devices.repays_gpu(cpu_seconds * devices.LEAST_GPU_WORK, n_jobs, devices.FOREST)

    monkeypatch.setattr(devices, "STARTED_GPUS", set())
    monkeypatch.setattr(devices, "has_gpu_kernel", lambda _: False)
    assert repays(30, 1) and not repays(20, 1)
    monkeypatch.setattr(devices, "has_gpu_kernel", lambda _: True)
    assert repays(4, 4) and not repays(4, 16)
    devices.STARTED_GPUS.add(0)
    assert repays(4, 16)


def test_the_cache_shows_which_jobs_are_compiled(gpu):
    for model in (gt.RandomForestClassifier(2), gt.GradientBoostedTreesClassifier(2)):
        gt.shap_values(model.set_params(device="cuda").fit(X, Y), X[:2])
        model.predict(X)
    gt.DecisionTreeClassifier(device="cuda").fit(*random_table(0))
    jobs = devices.FOREST, devices.TREES, devices.BOOSTING, devices.VOTING, devices.EXPLAINING
    assert [job.kernel for job in jobs if not devices.has_gpu_kernel(job.kernel)] == []
    assert not devices.has_gpu_kernel("absent")


def test_a_gpu_that_failed_is_tried_again(gpu, monkeypatch):
    monkeypatch.setattr(devices, "STARTED_GPUS", set())
    with monkeypatch.context() as busy:
        busy.setattr("gputrees.kernels.cuda.backend.CudaBackend.try_out", lambda _: 1 / 0)
        assert "does not work" in devices.gpu_problem(0)
    assert devices.gpu_problem(0) is None


def test_a_launch_that_finds_no_memory_halves_the_batch(gpu, monkeypatch):
    from gputrees.kernels.runtime import cuda_compiler as compiler

    forest = gt.RandomForestClassifier(8, device="cuda", random_state=0)
    expected, loaded, failures = clone(forest).fit(X, Y), compiler.loaded, ["search_blocks"]

    def failing_once(kernel, *rest):
        if kernel.__name__ in failures:
            failures.clear()
            raise RuntimeError(f"[2] {compiler.OUT_OF_MEMORY}")
        return loaded(kernel, *rest)

    monkeypatch.setattr(compiler, "loaded", failing_once)
    assert_same_model(forest.fit(X, Y), expected)
    assert not failures


def test_a_fit_hands_its_working_memory_back(gpu, monkeypatch):
    pool, calls = gpu.get_default_memory_pool(), []
    spy = SimpleNamespace(
        **{name: getattr(pool, name) for name in dir(pool) if name.endswith(("bytes", "limit"))},
        free_all_blocks=lambda: calls.append(True),
    )
    monkeypatch.setattr(gpu, "get_default_memory_pool", lambda: spy)
    gt.RandomForestClassifier(2, device="cuda").fit(X, Y)
    assert calls


def test_float32_subnormals_are_cut_as_on_the_cpu(gpu):
    tiny = (np.arange(120) % 6 * 1e-42).astype(np.float32)[:, None]
    tree = gt.DecisionTreeClassifier(device="cpu").fit(tiny, np.arange(120) % 2)
    on_gpu = clone(tree).set_params(device="cuda").fit(gpu.asarray(tiny), np.arange(120) % 2)
    assert_same_model(tree, on_gpu)
    assert tree.get_n_leaves() == 6


def test_device_arrays_stay_on_the_device(gpu, forbid_cpu):
    class Exported:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    frame, y = random_table(1, levels=())
    X, weights = frame.to_numpy(), np.arange(len(y)) % 3
    forest = gt.RandomForestClassifier(5, categorical_features=[2], random_state=0)
    expected = clone(forest).fit(X, y, weights)
    shares = expected.predict_proba(X)
    assert isinstance(expected.set_params(device="cpu").predict(gpu.asarray(X)), gpu.ndarray)
    forbid_cpu()
    for wrap in (gpu.asarray, lambda array: Exported(gpu.asarray(array))):
        model = clone(forest).fit(wrap(X), wrap(y), wrap(weights))
        assert_same_model(model, expected)
        np.testing.assert_array_equal(model.predict_proba(wrap(X)).get(), shares)
        assert model.score(wrap(X), wrap(y)) == np.mean(shares.argmax(axis=1) == y)
