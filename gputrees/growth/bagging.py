"""Fit independent members, each on its own sample of the rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..data.table import Data, Encoded
from ..kernels.backend import Backend
from ..kernels.layout import NO_LIMIT, Trees
from ..model.committee import Committee
from ..model.fitted import Fitted
from ..model.forest import from_named_arrays, join_trees
from .config import FitConfig, SampleSize
from .fitting import encode_data, fitted_trees
from .foreign import fit_foreign
from .keeper import Keeper, trees_state
from .members import Members, Sampling, chances_of

Grower = Callable[[Backend, Encoded, FitConfig, Members], Iterator[Trees]]


class Task(NamedTuple):
    """The members to fit."""

    backend: Backend
    data: Data
    members: Members
    kept: Any  # the earlier members, if any
    advance: Callable[[int], Any]  # the progress bar
    keeper: Keeper


def sampling_for(data: Data, seed: int, max_samples: float | None, bootstrap: bool) -> Sampling:
    """`max_samples` is an int for a count, or a float for a fraction."""
    n_rows = len(data.y)
    n_draws = available = n_rows if bootstrap else data.n_used
    if isinstance(max_samples, int):
        n_draws = max_samples
    elif max_samples is not None:
        n_draws = max(1, int(max_samples * (data.n_counted if bootstrap else available)))
    if n_draws > (most := NO_LIMIT if bootstrap else available):
        raise ValueError(
            f"max_samples={max_samples} asks for {n_draws:,} rows, but with "
            f"bootstrap={bootstrap} at most {most:,} can be drawn. Lower it."
        )
    if not bootstrap and n_draws == available:
        return Sampling(seed, n_rows)
    return Sampling(seed, n_rows, n_draws, bootstrap, chances_of(data.weights))


def sample_size(data: Data, sampling: Sampling) -> SampleSize:
    n_rows = sampling.max_rows if sampling.n_draws or sampling.training_sets else data.n_used
    if sampling.replaces:
        return SampleSize(n_rows, float(n_rows))
    if n_rows == data.n_used:
        return SampleSize(n_rows, data.total_weight)
    return SampleSize(n_rows, n_rows * (data.total_weight / data.n_used))


def fit_committee(template: Any, task: Task) -> Fitted:
    backend, data, members, kept, advance, _ = task
    takes_all = not members.sampling.training_sets
    pairs = list(zip(kept.members, kept.features, strict=True)) if kept else []
    for pair in backend.map(
        lambda alone, n: fit_foreign(alone, template, data, members, n, takes_all), members.numbers
    ):
        pairs.append(pair)
        advance(1)
    return Fitted(data.schema, data.classes, Committee(*zip(*pairs, strict=True)))


def layout_of(trees: Trees) -> tuple[bool, int, int]:
    return trees.is_detailed, trees.ranks.shape[1], len(trees.kind)


def fit_trees(config: FitConfig, task: Task, grower: Grower) -> Fitted:
    backend, data, members, kept, advance, keeper = task
    done = [from_named_arrays(keeper.saved)] if keeper.saved else []
    if done:
        members = replace(members, numbers=members.numbers[len(done[0].ranks) :])
        advance(len(done[0].ranks))
    if kept and config.obliques and len(kept.trees.sums.term_weight) == config.obliques.pool:
        config = replace(config, obliques=config.obliques._replace(kept=kept.trees.sums))

    def batches() -> Iterator[Trees]:
        if kept:
            yield kept.trees
        yield from done.copy()
        for trees in grower(
            backend, encode_data(backend, data, config, members.sampling.seed), config, members
        ):
            if kept and layout_of(trees) != layout_of(kept.trees):
                raise ValueError(
                    "A warm start cannot change how trees branch or score. Set warm_start=False."
                )
            if keeper.is_keeping:
                done.append(trees)
                keeper.reach(partial(trees_state, done.copy()))
            advance(len(trees.ranks))
            yield trees

    return fitted_trees(data, config, join_trees(batches()))
