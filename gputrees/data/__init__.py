"""From users' tables to integer codes."""
