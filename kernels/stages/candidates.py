"""Score all that a root would consider, for a user to look at. A table starts at place 0."""

from ..common.columns import code_in, plain_column
from ..layout import Array, Search, Span, Sums
from ..objectives.interface import objective
from ..objectives.scoring import in_user_units, node_weight, scale_of, undivided
from ..splitters.cuts import cut_score
from ..splitters.interface import splitter
from ..splitters.jobs import Run, job_of
from ..splitters.limits import Limits, candidate_of
from ..splitters.ordering import level_keys, sort_by_key
from ..tree.layout import Workspace


def read_codes(i: int, search: Search, feature: int, codes: Array) -> None:
    """codes (samples,) int64, out. One thread per sample."""
    codes[i] = code_in(plain_column(search.codes, feature), search.samples.row[i])


def score_cut(place: int, search: Search, sums: Sums, run: Run, scores: Array) -> None:
    """scores (cuts, 2) float64, out: missing values right and left. One thread per cut."""
    scale = scale_of(search.params, node_weight(search.roots.totals[0]))
    whole = undivided(search.params.statistic, sums, run.first, run.end, scale)
    for missing_left in range(1 + run.end - run.known_end):
        cut = candidate_of(place + 1, missing_left)
        scores[place, missing_left] = cut_score(whole, sums, run, cut, Limits(1.0, 1.0))


def order_table(_: int, _search: Search, workspace: Workspace, n_entries: int) -> None:
    """Fill `workspace.order`. One thread."""
    level_keys(workspace.sums, 0, n_entries, workspace.axes[0], workspace.scores)
    sort_by_key(workspace.scores, n_entries, workspace.order)


def group_table(_: int, search: Search, root: Array, workspace: Workspace, out: Array) -> None:
    """Fill `workspace.branch` and out[0], for a splitter that groups alone. One thread."""
    job = job_of(search, root[0], out[0].feature, workspace, Span(0, out[0].n_entries))
    splitter.group_levels(search, job, workspace, workspace.axes[0], out[0])


def report_score(place: int, search: Search, scores: Array) -> None:
    """Put a score in the user's units. One thread each."""
    weight = node_weight(search.roots.totals[0])
    per_amount = objective.target_per_amount(search.roots.bounds[0], weight)
    scores[place] = in_user_units(search.params.statistic, scores[place], weight, per_amount)
