"""The manifest, frozen plans, and the comparison of stored outputs with recomputed ones."""
