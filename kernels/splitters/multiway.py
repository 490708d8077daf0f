"""Give each of a feature's levels a branch."""

import math
from typing import Any

from ..layout import GAIN, Array, Search
from ..objectives.scoring import judge_table, table_log_p
from ..tree.layout import UNSEEN, Workspace
from .cuts import Found, write_candidate
from .jobs import Job, heaviest_entry, is_big_enough


def group_singly(search: Search, job: Job, workspace: Workspace, _: Array, out: Any) -> None:
    """Missing values have a branch too, or else take the heaviest."""
    first, end = job.run.first, job.run.end
    for entry in range(first, end):
        if not is_big_enough(job.sums, entry, job.limits):
            return
        workspace.branch[entry] = entry - first
    score = judge_table(search.params.statistic, job.sums, first, end, job.scale)
    log_p = table_log_p(job.sums, first, end, job.scale) if search.params.reports_p else math.nan
    gain = judge_table(GAIN, job.sums, first, end, job.scale)
    write_candidate(out, Found(score, gain, log_p, 0), end - first, UNSEEN, 0.0)
    out.default = end - first - 1
    if end == job.run.known_end:
        out.default = heaviest_entry(job.sums, first, end)
