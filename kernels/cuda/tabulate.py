"""Histograms in global memory, for big nodes, wide features and many classes."""

from typing import NamedTuple

from ..common.columns import Column, code_in, tree_column
from ..common.maths import count_below
from ..common.primitives import team_kernel
from ..common.tiles import tile_range
from ..layout import ROWS, Array, Candidates, Histograms, Jobs, Search, Span
from ..splitters.cuts import search_cuts
from ..splitters.jobs import job_in
from .histogram import fill_by_code, n_parts, sample_cell, shared_table
from .primitives import LANES, add_to, lane


class Places(NamedTuple):
    """Where jobs' samples are added up: at their code, or at their rank among the job's codes."""

    jobs: Jobs
    sample_start: Array  # (jobs + 1,) int64, as if each job had its own copy of its node's samples
    place_start: Array  # (jobs + 1,) int64
    key_start: Array  # (jobs + 1,) int64; a job that goes by code has no keys
    keys: Array  # int64, job << 32 | code


def job_tile(tile: int, search: Search, places: Places) -> tuple[int, Column, int, int]:
    """The tile's job, that job's column, and the tile's range of samples."""
    job, first, end = tile_range(tile, places.sample_start)
    layer = search.layer
    node = places.jobs.node[job]
    column = tree_column(search, layer.tree[node], places.jobs.feature[job])
    shift = layer.start[node] - places.sample_start[job]
    return job, column, first + shift, end + shift


@team_kernel
def list_keys(tile: int, search: Search, places: Places) -> None:
    """Fill `places.keys`, for one sort to order all jobs' codes. A warp takes a tile of a job."""
    job, column, first, end = job_tile(tile, search, places)
    if places.key_start[job] < places.key_start[job + 1]:
        shift = places.key_start[job] - search.layer.start[places.jobs.node[job]]
        for i in range(first + lane(), end, LANES):
            places.keys[i + shift] = job << 32 | code_in(column, search.samples.row[i])


@team_kernel
def fill_histograms(
    tile: int, search: Search, places: Places, width: int, cells: Array, code: Array
) -> None:
    """Add up the samples. A warp takes a tile of a job, in shared memory if `width` codes will do.

    cells  (columns, places) int64  out  zeroed by the caller
    code   (places,) int32          out  of each place that is used
    """
    job, column, first, end = job_tile(tile, search, places)
    samples = search.samples
    base = places.place_start[job]
    first_key, end_key = places.key_start[job], places.key_start[job + 1]
    if first_key == end_key and column.missing < width:
        table = shared_table(width, len(cells))
        fill_by_code(table, column, samples, first, end)
        for place in range(lane(), column.missing + 1, LANES):
            if table.sums.cells[ROWS * table.sums.stride + 1 + place]:
                code[base + place] = place
                for own in range(len(cells)):
                    add_to(
                        cells[own],
                        base + place,
                        table.sums.cells[own * table.sums.stride + 1 + place],
                    )
        return
    for i in range(first + lane(), end, LANES):
        place = own_code = code_in(column, samples.row[i])
        if first_key < end_key:
            place = count_below(places.keys, first_key, end_key, job << 32 | own_code) - first_key
        code[base + place] = own_code
        for part in range(n_parts(samples)):
            own, value = sample_cell(samples, i, part)
            add_to(cells[own], base + place, value)


@team_kernel
def search_histograms(
    item: int, search: Search, histograms: Histograms, n_shares: int, out: Candidates
) -> None:
    """Score every cut. A warp takes one of a job's `n_shares` ranges, and its lanes the cuts.

    out  (jobs * n_shares,)
    """
    index = item // n_shares
    share = item % n_shares
    job = job_in(search, histograms, index)
    first = job.run.first
    length = job.run.end - job.run.first
    own = Span(first + length * share // n_shares, first + length * (share + 1) // n_shares)
    search_cuts(search, job, own, out, item)
