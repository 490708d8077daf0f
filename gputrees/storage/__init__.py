"""Model files and pickles. `document.py` is the format, not any class or field elsewhere."""
