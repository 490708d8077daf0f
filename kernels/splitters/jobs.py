"""One node and feature as a splitter sees it, and sums over its histogram's entries."""

from typing import Any, NamedTuple

from ..layout import FRACTIONS, ROWS, SURROGATES, Array, Histograms, Jobs, Search, Span, Sums
from ..objectives.scoring import Scale, between, node_weight, scale_of, weight_between
from .limits import Limits, limits_of


class Run(NamedTuple):
    """The entries that a split divides. A missing value's entry, if it counts, is the last."""

    first: int
    known_end: int
    end: int


class Job(NamedTuple):
    sums: Sums
    code: Array  # of each entry
    run: Run
    scale: Scale
    weight: float  # of the whole node
    limits: Limits
    feature: int
    key: Any  # of the node
    direction: int  # in which the prediction must go as the feature rises, or 0


def job_of(search: Search, jobs: Jobs, index: int, sums: Sums, code: Array, entries: Span) -> Job:
    params = search.params
    node = jobs.node[index]
    feature = jobs.feature[index]
    known_end = entries.end - (code[entries.end - 1] == search.codes.n_values[feature])
    sets_aside = params.missing == SURROGATES or params.missing == FRACTIONS
    run = Run(entries.first, known_end, known_end if sets_aside else entries.end)
    weight = node_weight(search.layer.totals[node])
    limits = limits_of(params, search.batch.weight[search.layer.tree[node]])
    direction = search.batch.directions[feature] if params.is_monotone else 0
    scale = scale_of(params, weight)
    return Job(sums, code, run, scale, weight, limits, feature, search.layer.key[node], direction)


def job_in(search: Search, histograms: Histograms, index: int) -> Job:
    entries = Span(histograms.first[index], histograms.end[index])
    return job_of(search, histograms.jobs, index, histograms.sums, histograms.code, entries)


def clear_cell(work: Sums, place: int) -> None:
    for column in range(work.n_columns):
        work.cells[column * work.stride + place] = 0


def add_entries(work: Sums, place: int, base: int, sums: Sums, entries: Span, sign: int) -> None:
    """Set cell `place` to cell `base` plus or minus those entries of `sums`."""
    for column in range(work.n_columns):
        change = sign * between(sums, column, entries.first, entries.end)
        work.cells[column * work.stride + place] = work.cells[column * work.stride + base] + change


def is_big_enough(sums: Sums, entry: int, limits: Limits) -> bool:
    has_weight = weight_between(sums, entry, entry + 1) >= limits.weight
    return has_weight and between(sums, ROWS, entry, entry + 1) >= limits.rows


def heaviest_entry(sums: Sums, first: int, end: int) -> int:
    """Counted from `first`."""
    most = 0.0
    heaviest = first
    for entry in range(first, end):
        weight = weight_between(sums, entry, entry + 1)
        if weight > most:
            most = weight
            heaviest = entry
    return heaviest - first
