"""Decision trees and their ensembles: the same model, bit for bit, on GPU and CPU."""

__version__ = "0.2.0"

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
from .estimators.extra import ExtraTreesClassifier, ExtraTreesRegressor
from .estimators.forest import RandomForestClassifier, RandomForestRegressor
from .estimators.gradient import GradientBoostedTreesClassifier, GradientBoostedTreesRegressor
from .estimators.graph import DecisionGraphClassifier
from .estimators.quantile import QuantileForestRegressor
from .evaluation.roc import compare_roc, roc_curve
from .export.diagram import plot_tree
from .export.dot import export_graphviz
from .export.onnx_model import to_onnx
from .export.plots import plot_importances, plot_pruning, plot_roc
from .export.sql import export_sql
from .export.text import export_rules, export_text
from .export.treelite_model import to_treelite
from .inspection.comparison import compare_models
from .inspection.curve import oob_curve
from .inspection.dependence import partial_dependence
from .inspection.gains import gains_table
from .inspection.importance import oob_permutation_importance
from .inspection.plots import plot_dependence, plot_gains, plot_oob_curve
from .inspection.shap import shap_values
from .inspection.split_scores import score_splits, score_table
from .inspection.uncertainty import nearest_rows, prediction_std
from .reporting.page import report
from .storage.files import load
from .storage.merging import merge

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
    "DecisionGraphClassifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostedTreesClassifier",
    "GradientBoostedTreesRegressor",
    "QuantileForestRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "compare_models",
    "compare_roc",
    "distributed",
    "export_graphviz",
    "export_rules",
    "export_sql",
    "export_text",
    "gains_table",
    "load",
    "merge",
    "nearest_rows",
    "oob_curve",
    "oob_permutation_importance",
    "partial_dependence",
    "plot_dependence",
    "plot_gains",
    "plot_importances",
    "plot_oob_curve",
    "plot_pruning",
    "plot_roc",
    "plot_tree",
    "prediction_std",
    "report",
    "roc_curve",
    "score_splits",
    "score_table",
    "shap_values",
    "to_onnx",
    "to_treelite",
]


def _blank(name: str) -> object:
    """An estimator for a pickle to fill. Pickles name this function, so it must stay here."""
    return object.__new__(globals()[name])
