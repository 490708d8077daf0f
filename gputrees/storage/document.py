"""A model's fitted state as plain values and arrays, in the current format.

Every key and word here is part of the format. To change one, raise VERSION and add an upgrade.
"""

from typing import Any

import numpy as np

from ..data.schema import Feature, Schema
from ..data.spelling import AS_TYPED, Spelling
from ..data.targets import Classes
from ..growth.bags import Bags
from ..growth.members import Sampling
from ..kernels import layout
from ..kernels.backend import starts_of
from ..kernels.layout import Array
from ..kernels.prediction.neighbours import Residents
from ..model.combiners import COMBINERS
from ..model.committee import Committee
from ..model.fitted import Fitted
from ..model.forest import Forest
from ..model.landmarks import Landmarks
from ..model.residents import LeafTargets

VERSION = 3
Document = dict[str, Any]

KINDS = {"numeric": layout.NUMERIC, "ordinal": layout.ORDINAL, "nominal": layout.NOMINAL}
THRESHOLDS = {
    "midpoint": layout.MIDPOINT,
    "below_midpoint": layout.BELOW_MIDPOINT,
    "data_value": layout.DATA_VALUE,
    "bin_end": layout.BIN_END,
}
# The format's name of each array, and the field that holds it.
TREE_ARRAYS = {
    "node_start": "node_start",
    "slot_start": "slot_start",
    "child": "child",
    "values": "values",
    "parent": "parent",
    "feature": "feature",
    "threshold": "threshold",
    "fallback": "fallback",
    "n_branches": "n_branches",
    "score": "score",
    "log_p": "log_p",
    "ranks": "ranks",
    "rank_start": "rank_start",
}
LANDMARKS = ("start", "values", "is_whole")
LOOKUP_ARRAYS = {
    "rule_start": "lookup_start",
    "rule_feature": "lookup_feature",
    "rule_default": "lookup_default",
    "rule_agreement": "lookup_agreement",
    "entry_start": "entry_start",
    "entry_key": "entry_key",
    "entry_branch": "entry_branch",
}


def word_for(words: dict[str, int], value: int) -> str:
    return next(word for word, word_value in words.items() if word_value == value)


def describe_members(members: Forest | Committee) -> Document:
    """Only a pickle can hold other libraries' members."""
    if isinstance(members, Committee):
        return {"foreign": list(members.members), "foreign_columns": list(members.features)}
    trees = members.trees
    arrays = {name: getattr(trees, field) for name, field in TREE_ARRAYS.items()}
    arrays |= {name: getattr(trees.lookups, field) for name, field in LOOKUP_ARRAYS.items()}
    return {
        "trees": arrays,
        "sums": {"columns": trees.sums.term_feature, "weights": trees.sums.term_weight},
    }


def rebuild_members(document: Document, schema: Schema) -> Forest | Committee:
    if "trees" not in document:
        return Committee(tuple(document["foreign"]), tuple(document["foreign_columns"]))
    return rebuild_forest(document, schema)


def rebuild_forest(document: Document, schema: Schema) -> Forest:
    arrays = document["trees"]
    lookups = layout.Lookups(**{field: arrays[name] for name, field in LOOKUP_ARRAYS.items()})
    fields = {field: arrays[name] for name, field in TREE_ARRAYS.items()}
    sums = layout.WeightedSums(document["sums"]["columns"], document["sums"]["weights"])
    kind = np.pad(schema.kinds, (0, len(sums.term_feature)), constant_values=layout.NUMERIC)
    is_detailed = len(arrays["parent"]) > 0
    return Forest(
        layout.Trees(**fields, lookups=lookups, sums=sums, kind=kind, is_detailed=is_detailed)
    )


def describe_classes(classes: Classes | None) -> Document | None:
    if classes is None:
        return None
    return {
        "labels": classes.sorted,
        "order": classes.places,
        "n_declared": classes.n_declared,
        "costs": classes.costs,
    }


def rebuild_classes(document: Document | None) -> Classes | None:
    if document is None:
        return None
    return Classes(document["labels"], document["order"], document["n_declared"], document["costs"])


def describe_spelling(spelling: Spelling) -> Document | None:
    if spelling == AS_TYPED:
        return None
    return {
        "is_text": spelling.is_text,
        "missing_marks": list(spelling.marks),
        "date_format": spelling.date_format,
        "decimal_mark": spelling.decimal_mark,
        "thousands": spelling.thousands,
    }


def rebuild_spelling(document: Document | None) -> Spelling:
    if document is None:
        return AS_TYPED
    marks = document["date_format"], document["decimal_mark"], document["thousands"]
    return Spelling(document["is_text"], tuple(document["missing_marks"]), *marks)


def describe_bags(bags: Bags) -> Document:
    sampling = bags.sampling
    return {
        "first_member": bags.members.start,
        "end_member": bags.members.stop,
        "fingerprint": bags.fingerprint,
        "seed": sampling.seed,
        "n_rows": sampling.n_rows,
        "n_draws": sampling.n_draws,
        "with_replacement": sampling.replaces,
        "running_weights": sampling.chances,
        "training_sets": list(sampling.training_sets),
    }


def rebuild_bags(document: Document) -> Bags:
    sampling = Sampling(
        seed=document["seed"],
        n_rows=document["n_rows"],
        n_draws=document["n_draws"],
        replaces=document["with_replacement"],
        chances=document["running_weights"],
        training_sets=tuple(document["training_sets"]),
    )
    members = range(document["first_member"], document["end_member"])
    return Bags(members, sampling, document["fingerprint"])


def describe_targets(targets: LeafTargets) -> Document:
    return {
        "targets": targets.targets,
        "weights": targets.weights,
        "counts": np.diff(targets.residents.start).astype(np.int32),
        "rows": targets.residents.row,
    }


def rebuild_targets(document: Document, node_start: Array) -> LeafTargets:
    start = starts_of(np, document["counts"])
    residents = Residents(node_start, start, document["rows"], np.zeros(0, np.int64))
    return LeafTargets.of(document["targets"], document["weights"], residents)


def describe(fitted: Fitted, all_bags: tuple[Bags, ...]) -> Document:
    schema = fitted.schema
    columns = [
        {
            "name": feature.name,
            "kind": word_for(KINDS, feature.kind),
            "levels": list(feature.levels),
            "measure": feature.measure,
            "spelling": describe_spelling(feature.spelling),
        }
        for feature in schema.features
    ]
    return {
        "columns": columns,
        "is_from_frame": schema.is_from_frame,
        "has_names": schema.has_names,
        "columns_with_gaps": None if schema.gaps is None else sorted(schema.gaps),
        "node_rows": fitted.node_rows,
        "leaf_targets": fitted.leaf_targets and describe_targets(fitted.leaf_targets),
        "classes": describe_classes(fitted.classes),
        "targets": list(map(describe_classes, fitted.targets)),
        "links": fitted.links,
        "has_offset": fitted.has_offset,
        "roles": fitted.roles,
        "training": fitted.training,
        "landmarks": fitted.landmarks and dict(zip(LANDMARKS, fitted.landmarks, strict=True)),
        "unpruned": fitted.unpruned
        and describe_members(fitted.unpruned[0]) | {"node_rows": fitted.unpruned[1]},
        "criterion": fitted.criterion,
        "thresholds": word_for(THRESHOLDS, fitted.placement),
        "combiner": fitted.combiner.name,
        "member_weights": fitted.combiner.weights,
        "bags": [describe_bags(bags) for bags in all_bags],
    } | describe_members(fitted.members)


def rebuild(document: Document) -> dict[str, Any]:
    """The estimator's private attributes."""
    features = tuple(
        Feature(
            column["name"],
            KINDS[column["kind"]],
            tuple(column["levels"]),
            column["measure"],
            rebuild_spelling(column["spelling"]),
        )
        for column in document["columns"]
    )
    gaps = document["columns_with_gaps"]
    gaps = None if gaps is None else frozenset(gaps)
    schema = Schema(features, document["is_from_frame"], document["has_names"], gaps)
    targets, marks, whole = document["leaf_targets"], document["landmarks"], document["unpruned"]
    classes = rebuild_classes(document["classes"])
    fitted = Fitted(
        schema=schema,
        classes=classes,
        targets=tuple(map(rebuild_classes, document["targets"])),
        links=document["links"],
        has_offset=document["has_offset"],
        roles=document["roles"],
        training=document["training"],
        landmarks=marks and Landmarks(*(marks[name] for name in LANDMARKS)),
        unpruned=whole and (rebuild_forest(whole, schema), whole["node_rows"]),
        members=rebuild_members(document, schema),
        criterion=document["criterion"],
        placement=THRESHOLDS[document["thresholds"]],
        combiner=COMBINERS[document["combiner"]](document["member_weights"], len(classes or [0])),
        node_rows=document["node_rows"],
        leaf_targets=targets and rebuild_targets(targets, document["trees"]["node_start"]),
    )
    all_bags = tuple(map(rebuild_bags, document["bags"]))
    return {"_fitted": fitted} | ({"_bags": all_bags} if all_bags else {})
