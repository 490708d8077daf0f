"""Take several boosting rounds on one thread. A small table's would be spent mostly in launches."""

from typing import NamedTuple

from ..boosting.gradients import find_gradients, note_scores
from ..boosting.layout import Round, Settings, TrainingRows
from ..boosting.leaves import RoundStore, store_trees
from ..boosting.splits import open_roots
from ..layout import Array
from .rounds import ThreadGroup, ThreadState, grow_trees


class Rounds(NamedTuple):
    """As the kernels of a single round take them, but `shuffles` and `noted` by round."""

    first: int
    shuffles: Array
    held: Array
    noted: Array
    scratch: Array


def take_rounds(
    settings: Settings,
    state: Round,
    rows: TrainingRows,
    store: RoundStore,
    rounds: Rounds,
    group: ThreadGroup,
    thread: ThreadState,
) -> None:
    n_outputs = len(state.leaves)
    for place in range(len(rounds.shuffles)):
        number = rounds.first + place
        for block in range(state.scales.totals.shape[2]):
            find_gradients(block, settings, state, rows, number, rounds.scratch)
        for output in range(n_outputs):
            open_roots(output, state, number, rounds.shuffles[place])
        grow_trees(0, n_outputs, state, group, thread)
        for output in range(n_outputs if len(store.sizes) else 0):
            store_trees(output, state, store, place * n_outputs)
        for item in range(len(rounds.held)):
            note_scores(item, state, rows.scores, rounds.held, rounds.noted[place])
