"""What a node sums and predicts, and what a split gains. `criteria.py` names them."""
