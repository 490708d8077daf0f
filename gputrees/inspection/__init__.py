"""What a fitted model has learned, how sure it is, and how well it ranks."""
