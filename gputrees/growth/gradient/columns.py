"""Encode a table once, and lay its codes out for each run of rounds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.binning import Binning
from ...data.table import Data, Encoded
from ...data.weights import to_fixed
from ...kernels.backend import Backend
from ...kernels.boosting.layout import GROUP, Columns
from ...kernels.layout import MAX_RANKS, NUMERIC, ORDINAL, Array, TreeParams
from ...kernels.objectives.criteria import with_criterion
from ..config import FitConfig
from ..fitting import encode_data
from ..members import FeatureSubset, MemberSample, member_keys
from ..roots import coprime_strides, init_roots

WELL_FILLED = 20  # rows a level
RANKING = with_criterion(TreeParams(ranks_levels=True, shuffles=True), "squared_error")


class Arranged(NamedTuple):
    columns: Columns
    ranks: Array  # (outputs, ranked levels) int32, as in `Trees`


def encode_once(backend: Backend, data: Data, max_bins: int, directions: Array) -> Encoded:
    """Every code fits a byte: very many ordered levels are binned as their numbers."""
    features = tuple(
        replace(feature, kind=NUMERIC, levels=())
        if feature.kind == ORDINAL and len(feature.levels) > MAX_RANKS
        else feature
        for feature in data.schema.features
    )
    data = replace(data, schema=replace(data.schema, features=features))
    directions = np.zeros(len(features), np.int8) if directions is None else directions
    config = FitConfig(RANKING, Binning(max_bins, well_filled=WELL_FILLED), directions=directions)
    return encode_data(backend, data, config, 0)


def rank_outputs(
    backend: Backend, encoded: Encoded, targets: list[Array], weights: Array, seed: int
) -> tuple[Array, Array]:
    """Order the levels by each output's own target, as a forest's tree would, for all rounds.

    Returns the ranks, and the (outputs, ranked columns, rows) codes.
    """
    xp = backend.xp
    n_features = len(encoded.codes.kind)
    draw = MemberSample(
        member_keys(seed, range(1)), to_fixed(weights)[None], FeatureSubset(n_features, n_features)
    )
    labels = xp.zeros(len(weights), np.int32)
    batches = [
        init_roots(
            backend,
            encoded._replace(labels=labels, target=target.astype(np.float64)),
            RANKING,
            draw,
        ).batch
        for target in targets
    ]
    codes = xp.stack([batch.ranked_codes for batch in batches])
    return xp.concatenate([batch.ranks for batch in batches]), codes.reshape(
        len(codes), -1, len(weights)
    )


def whole_groups(count: int) -> int:
    return -(-count // GROUP) * GROUP


def arrange(
    backend: Backend, encoded: Encoded, ranked: tuple[Array, Array], rows: Array
) -> Arranged:
    """For those rows; `ranked` is from `rank_outputs`."""
    xp = backend.xp
    codes = encoded.codes
    ranks, ranked_codes = ranked
    n_outputs, n_ranked, _ = ranked_codes.shape
    is_ranked, n_values = backend.download((codes.rank_start >= 0, codes.n_values))
    n_plain = len(is_ranked) - n_ranked
    n_shared, n_per_output = whole_groups(n_plain), whole_groups(n_ranked)
    plain = codes.narrow.reshape(len(encoded.X), -1)[rows]
    by_row = plain
    if n_per_output or plain.shape[1] < n_shared:
        by_row = xp.zeros((len(plain), n_shared + n_outputs * n_per_output), np.uint8)
        by_row[:, :n_plain] = plain[:, :n_plain]
    for output in range(n_outputs * bool(n_per_output)):
        first = n_shared + output * n_per_output
        by_row[:, first : first + n_ranked] = ranked_codes[output][:, rows].T
    place = np.where(is_ranked, n_shared + np.cumsum(is_ranked), np.cumsum(~is_ranked)) - 1
    n_codes = np.zeros(n_shared + n_per_output, np.int64)
    n_codes[place] = n_values + 1
    columns = Columns(
        by_row=by_row,
        by_column=xp.ascontiguousarray(by_row.T),
        n_shared=n_shared,
        place=place,
        n_codes=n_codes,
        directions=encoded.directions,
        strides=coprime_strides(len(place)),
    )
    return Arranged(backend.upload(columns), ranks)
