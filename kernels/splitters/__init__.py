"""A job's candidate splits, and the choice among them. `choices.py` names them."""
