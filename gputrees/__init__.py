"""Decision trees and their ensembles: the same model, bit for bit, on GPU and CPU."""

__version__ = "0.1.0"

import os

if not os.path.isdir(os.path.join(__path__[0], "kernels")):
    # A clone without symbolic links has a file there, and the kernels one folder up.
    __path__.append(os.path.dirname(__path__[0]))

from . import distributed
from .estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from .estimators.bagging import BaggingClassifier, BaggingRegressor
from .estimators.c45 import C45Classifier
from .estimators.cart import CARTClassifier, CARTRegressor
from .estimators.chaid import CHAIDClassifier, CHAIDRegressor
from .estimators.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .estimators.forest import RandomForestClassifier, RandomForestRegressor
from .evaluation.roc import compare_roc, roc_curve
from .export.diagram import export_graphviz, plot_tree
from .export.onnx_model import to_onnx
from .export.plots import plot_importances, plot_pruning, plot_roc
from .export.sql import export_sql
from .export.text import export_rules, export_text
from .export.treelite_model import to_treelite
from .inspection.importance import oob_permutation_importance
from .inspection.split_scores import score_splits, score_table
from .storage.files import load

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "compare_roc",
    "distributed",
    "export_graphviz",
    "export_rules",
    "export_sql",
    "export_text",
    "load",
    "oob_permutation_importance",
    "plot_importances",
    "plot_pruning",
    "plot_roc",
    "plot_tree",
    "roc_curve",
    "score_splits",
    "score_table",
    "to_onnx",
    "to_treelite",
]


def _blank(name: str) -> object:
    """An estimator for a pickle to fill. Pickles name this function, so it must stay here."""
    return object.__new__(globals()[name])
