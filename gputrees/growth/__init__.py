"""What to grow, on which rows, in which batches, and how to prune it."""
