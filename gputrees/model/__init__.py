"""The one fitted structure, and how it predicts and reads."""
