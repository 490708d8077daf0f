"""Store a grouping of codes as the entries of a lookup."""

import math

from ..layout import NOMINAL, Array, Groups, Histograms, Lookups, Search
from .interface import splitter
from .jobs import job_in
from .thresholds import threshold_between


def write_entries(
    index: int, search: Search, histograms: Histograms, groups: Groups, out: Lookups
) -> None:
    """One thread per job, which has room from `out.entry_start[index]`.

    The caller fills `out.entry_branch` with -1, which marks the room left unused.
    """
    codes = search.codes
    job = job_in(search, histograms, index)
    run = job.run
    place = out.entry_start[index]
    branch: Array = groups.branch[groups.start[index] :]
    if codes.n_values[job.feature] <= splitter.max_declared:
        for level in range(codes.n_values[job.feature]):
            out.entry_key[place + level] = level
            out.entry_branch[place + level] = level
        return
    for entry in range(run.first, run.known_end):
        own = branch[entry - run.first]
        key = math.inf
        if codes.kind[job.feature] == NOMINAL:
            key = float(job.code[entry])
        elif entry + 1 < run.known_end:
            if branch[entry + 1 - run.first] == own:
                continue
            low, high = job.code[entry], job.code[entry + 1]
            key = threshold_between(search.params.placement, codes, job.feature, low, high)
        out.entry_key[place] = key
        out.entry_branch[place] = own
        place += 1
