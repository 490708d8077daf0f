"""Find a node's best split by one feature, from its table."""

from typing import Any

from ..common.primitives import lane, outlined, team_sync
from ..layout import NO_SPLIT, Array, Search, Span
from ..splitters.cuts import search_cuts
from ..splitters.interface import splitter
from ..splitters.jobs import job_of
from .features import feature_at, is_grouped, is_tried
from .layout import Layer, Table, Workspace
from .tables import summands_of, tabulate


def clear_candidate(candidate: Any, slot: int, feature: int) -> None:
    candidate.score = NO_SPLIT
    candidate.slot = slot
    candidate.feature = feature
    candidate.n_entries = 0


@outlined
def group_entries(
    search: Search, node: Any, workspace: Workspace, table: Table, candidate: Any
) -> None:
    entries = Span(table.first, table.first + candidate.n_entries)
    job = job_of(search, node, candidate.feature, workspace, entries)
    splitter.group_levels(search, job, workspace, workspace.axes[table.number], candidate)


def group_in_team(
    search: Search, node: Any, workspace: Workspace, table: Table, candidate: Any
) -> None:
    if lane() == 0 or not splitter.groups_alone:
        group_entries(search, node, workspace, table, candidate)
    team_sync()


@outlined
def search_table(
    search: Search, node: Any, lists: Array, workspace: Workspace, table: Table, candidate: Any
) -> bool:
    """Tabulate a cleared candidate's feature and search its cuts; True if it needs grouping."""
    feature = candidate.feature
    summands = summands_of(search, node)
    count = tabulate(search, node.tree, feature, summands, lists, (workspace, table.first))
    if count < 2:
        return False
    if lane() == 0:
        candidate.n_entries = count
    team_sync()
    if is_grouped(search, feature):
        return True
    job = job_of(search, node, feature, workspace, Span(table.first, table.first + count))
    search_cuts(search, job, Span(job.run.first + 1, job.run.end), workspace, candidate)
    return False


def first_slot(_search: Search, _node: Any, slots: Span, _workspace: Workspace) -> int:
    return slots.first


def search_each_slot(
    search: Search, node: Any, slots: Span, layer: Layer, workspace: Workspace, out: tuple[Any, ...]
) -> None:
    """`out` is a table, which keeps the last grouping, and a candidate for each of the slots."""
    table, candidates = out
    for slot in range(slots.first, slots.end):
        candidate = candidates[slot - slots.first]
        feature = feature_at(search, node, slot)
        team_sync()
        if lane() == 0:
            clear_candidate(candidate, slot, feature)
        team_sync()
        if is_tried(search, node, feature):  # noqa: SIM102
            if search_table(search, node, layer.lists, workspace, table, candidate):
                group_in_team(search, node, workspace, table, candidate)
        team_sync()
