"""Kernels can be bounds-checked and stepped through, and primitives keep their device."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

import gputrees as gt
from gputrees.device import TREES, choose_backend
from gputrees.kernels.common.primitives import lane as renamed_lane
from gputrees.kernels.common.primitives import team_kernel
from gputrees.kernels.runtime import binding
from gputrees.kernels.stages.binning import choose_quantiles

PLANTED_OVERRUN = """
import numpy as np
from gputrees.kernels.cpu.backend import CpuBackend
from gputrees.kernels.stages.binning import Bins, choose_quantiles

ordered = np.arange(8.0)[None]
too_short = np.ones((1, 3), np.int64)  # a running sum of weights, for 8 values
bins = Bins(np.zeros((1, 4), np.int64), np.zeros(1, np.int64))
CpuBackend().run(choose_quantiles, 1, ordered, too_short, bins)
"""
SMALL_MODELS = """
import zoo
import gputrees as gt

for name in ("forest", "forest_regressor", "cart", "c45", "chaid", "adaboost"):
    model = zoo.fitted(name)
    print(gt.export_text(model), zoo.answers(model, zoo.probes(model)[::9]).tolist())
"""


def run_with(variable, program):
    tests = Path(__file__).parent
    paths = os.pathsep.join(map(str, (tests, tests.parent)))
    environment = os.environ | {variable: "1", "PYTHONPATH": paths}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_bounds_checks_catch_an_overrun_inside_a_helper():
    assert "IndexError" in run_with("NUMBA_BOUNDSCHECK", PLANTED_OVERRUN).stderr


def test_kernels_run_as_plain_python_to_the_same_models(capsys):
    exec(SMALL_MODELS, {"gt": gt})
    result = run_with("NUMBA_DISABLE_JIT", SMALL_MODELS)
    assert result.stdout == capsys.readouterr().out, result.stderr


@team_kernel
def note_lanes(_, places):
    places[renamed_lane()] = renamed_lane()


def test_a_primitive_under_another_name_is_the_gpus(gpu):
    from gputrees.kernels.runtime import cuda_compiler as compiler

    note_lanes.__module__ = compiler.__name__  # only the package's own functions compile
    places = gpu.zeros(32, np.int64)
    compiler.launch(note_lanes, 1, (places,))
    assert places.get().tolist() == list(range(32))


def index_and_loop(item, bounds, table, out):
    first, end, step = bounds[item, 0], bounds[item, 1], bounds[item, 2]
    part = table[-1][first:end]
    out[item, 0] = len(part)
    out[item][1] = part[0] + 100 * part[-1] if len(part) else -1
    for number in range(first, end, step):
        out[item, 2] = 3 * out[item, 2] + number
    out[item, -1] = table[first % 2 - 2, end % 6 - 3] + len(table[0][first:]) * len(table[0][:end])


def test_indices_slices_and_ranges_mean_what_they_do_in_python(device, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    index_and_loop.__module__ = binding.__name__
    bounds = np.array(list(product(range(-8, 9), range(-8, 9), (-3, -1, 1, 2))))
    table, expected = np.arange(12).reshape(2, 6), np.zeros((len(bounds), 4), np.int64)
    with choose_backend(device, 1, 0, None, TREES) as backend:
        given = backend.upload((bounds, table, expected.copy()))
        backend.run(index_and_loop, len(bounds), *given)
        found = backend.download(given[-1])
    for item in range(len(bounds)):
        index_and_loop(item, bounds, table, expected)
    np.testing.assert_array_equal(found, expected)


def test_a_kernels_cache_key_covers_only_the_modules_that_it_reaches(monkeypatch):
    def key_after_editing(module):
        monkeypatch.setattr(binding, "module_hash", lambda name: f"{name}{name.endswith(module)}")
        compiler = binding.Compiler(lambda function, **_: function, lambda helper, _: helper, {})
        return compiler._helper(choose_quantiles, binding.NO_PARTS).__qualname__

    untouched = key_after_editing("none")
    assert key_after_editing("splitters.merging") == untouched
    assert untouched not in (key_after_editing("stages.binning"), key_after_editing("common.maths"))
