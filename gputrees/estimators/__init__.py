"""The scikit-learn estimators: parameters and their checks."""
