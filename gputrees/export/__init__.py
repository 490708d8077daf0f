"""Models as text, pictures, SQL and files."""
