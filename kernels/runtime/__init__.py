"""The plumbing that compiles plain functions for either device, caches them and launches them."""
