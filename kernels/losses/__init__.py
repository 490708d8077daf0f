"""What gradient boosting brings down: one file for each loss."""
