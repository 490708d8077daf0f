"""Bring a document of an earlier format up to date, one version at a time."""

from collections.abc import Callable

import numpy as np

from .document import VERSION, Document

# Version 1 stored these by their places.
KINDS_1 = ("numeric", "ordinal", "nominal")
CRITERIA_1 = ("gini", "entropy", "gain_ratio", "chi2", "tschuprow", "squared_error", "f_test")
THRESHOLDS_1 = ("midpoint", "below_midpoint", "data_value", "bin_end")
# And this by whether members voted for one class, and had weights.
COMBINERS_1 = {
    (False, False): "mean",
    (True, False): "vote",
    (True, True): "weighted_vote",
    (False, True): "weighted_median",
}


class NewerFormatError(ValueError):
    pass


def word_at(words: tuple[str, ...], place: int) -> str:
    return dict(enumerate(words))[place]


def from_version_1(old: Document) -> Document:
    """Version 1 had a record for each class, with that class's fields."""
    fitted = old["_fitted"]
    sampling = old.get("_sampling")
    schema = fitted["schema"]
    classes = fitted["classes"]
    members = fitted["members"]
    columns = [
        {
            "name": feature["name"],
            "kind": word_at(KINDS_1, feature["kind"]),
            "levels": list(feature["levels"]),
            "measure": (
                "dates with or without a time zone"
                if feature["is_date"]
                else "numbers or durations"
            ),
        }
        for feature in schema["features"]
    ]
    if "members" in members:
        n_members = len(members["members"])
        members = {"foreign": members["members"], "foreign_columns": members["features"]}
    else:
        n_members = len(members["ranks"])
        members = {"trees": members}
    bags = sampling and {
        "first_member": 0,
        "end_member": n_members,
        "fingerprint": None,
        "seed": sampling["seed"],
        "n_rows": sampling["n_rows"],
        "n_draws": sampling["n_draws"],
        "with_replacement": sampling["replaces"],
        "running_weights": sampling["chances"],
        "training_sets": sampling["training_sets"],
    }
    return members | {
        "columns": columns,
        "is_from_frame": schema["is_from_frame"],
        "has_names": schema["has_names"],
        "columns_with_gaps": None,
        "node_rows": None,
        "leaf_targets": None,
        "targets": [],
        "links": None,
        "sums": {"columns": np.zeros((0, 4), np.int32), "weights": np.zeros((0, 4))},
        "classes": classes
        and {
            "labels": classes["sorted"],
            "order": classes["places"],
            "n_declared": classes["n_declared"],
            "costs": None,
        },
        "criterion": word_at(CRITERIA_1, fitted["criterion"]),
        "thresholds": word_at(THRESHOLDS_1, fitted["placement"]),
        "combiner": COMBINERS_1[fitted["is_hard"], fitted["says"] is not None],
        "member_weights": fitted["says"],
        "bags": [bags] if bags else [],
    }


def from_version_2(old: Document) -> Document:
    columns = [column | {"spelling": None} for column in old["columns"]]
    unknown = dict.fromkeys(["training", "landmarks", "unpruned"])
    return old | unknown | {"columns": columns, "has_offset": False, "roles": {}}


UPGRADES: dict[int, Callable[[Document], Document]] = {1: from_version_1, 2: from_version_2}


def require_known(version: int) -> None:
    if version > VERSION:
        raise NewerFormatError(
            f"has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade gputrees to open it."
        )


def upgraded(document: Document, version: int) -> Document:
    for earlier in range(version, VERSION):
        document = UPGRADES[earlier](document)
    return document
