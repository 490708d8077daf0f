"""One node and feature as a splitter sees it, and sums over its table's entries."""

from typing import Any, NamedTuple

import numpy as np

from ..layout import ROWS, Array, Search, Span, Sums
from ..missing.interface import missing
from ..objectives.scoring import Scale, between, scale_of, weight_between
from ..tree.layout import Workspace
from .limits import Limits


class Run(NamedTuple):
    """The entries that a split divides. A missing value's entry, if it counts, is the last."""

    first: int
    known_end: int
    end: int


class Job(NamedTuple):
    sums: Sums
    code: Array  # of each entry
    run: Run
    table_end: int  # of all entries; a grouping works in the places after that
    known: Span  # the codes from the node's least to its greatest known one
    scale: Scale
    weight: float  # of the whole node
    limits: Limits
    feature: int
    key: Any  # of the node
    direction: int  # in which the prediction must go as the feature rises, or 0


def job_of(search: Search, node: Any, feature: Any, workspace: Workspace, entries: Span) -> Job:
    """For a table of two entries or more."""
    params = search.params
    code = workspace.code
    known_end = entries.end - (code[entries.end - 1] == search.codes.n_values[feature])
    direction = search.batch.directions[feature] if params.is_monotone else 0
    return Job(
        workspace.sums,
        code,
        Run(entries.first, known_end, known_end if missing.sets_aside else entries.end),
        entries.end,
        Span(np.int64(code[entries.first]), code[known_end - 1] + 1),  # type: ignore[arg-type]
        scale_of(params, node.weight),
        node.weight,
        Limits(float(params.min_rows_leaf), node.min_weight),
        np.int64(feature),  # type: ignore[arg-type]
        node.key,
        direction,
    )


def with_entries(job: Job, run: Run, known: Span) -> Job:
    return Job(
        job.sums,
        job.code,
        run,
        job.table_end,
        known,
        job.scale,
        job.weight,
        job.limits,
        job.feature,
        job.key,
        job.direction,
    )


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
