"""A whole review, stage by stage and in memory. The workflow's rules call the same code."""
