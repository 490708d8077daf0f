"""Decision trees and their ensembles: the same model, bit for bit, on GPU and CPU."""

from .estimators.bagging import BaggingClassifier, BaggingRegressor
from .estimators.c45 import C45Classifier
from .estimators.cart import CARTClassifier, CARTRegressor
from .estimators.chaid import CHAIDClassifier, CHAIDRegressor
from .estimators.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .estimators.forest import RandomForestClassifier, RandomForestRegressor

__version__ = "0.1.0"
