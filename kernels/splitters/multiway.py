"""Give each of a feature's levels a branch."""

import math

from ..layout import GAIN, STOP, Array, Candidates, Groups, Histograms, Search
from ..objectives.scoring import judge_table, table_log_p
from .jobs import heaviest_entry, is_big_enough, job_in


def group_singly(
    index: int, search: Search, histograms: Histograms, groups: Groups, out: Candidates, _: Array
) -> None:
    """One thread per job. Missing values have a branch too, or else take the heaviest."""
    job = job_in(search, histograms, index)
    first, end = job.run.first, job.run.end
    if end - first < 2:
        return
    for entry in range(first, end):
        if not is_big_enough(job.sums, entry, job.limits):
            return
        groups.branch[groups.start[index] + entry - first] = entry - first
    score = judge_table(search.params.statistic, job.sums, first, end, job.scale)
    log_p = table_log_p(job.sums, first, end, job.scale) if search.params.reports_p else math.nan
    out.score[index] = groups.score[index] = score
    out.log_p[index] = groups.log_p[index] = log_p
    out.gain[index] = judge_table(GAIN, job.sums, first, end, job.scale)
    out.fallback[index] = STOP
    groups.n_branches[index] = end - first
    groups.default[index] = end - first - 1
    if end == job.run.known_end:
        groups.default[index] = heaviest_entry(job.sums, first, end)
