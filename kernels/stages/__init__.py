"""The stages of growth around the search: bins, level ranks, node sums and partitions."""
