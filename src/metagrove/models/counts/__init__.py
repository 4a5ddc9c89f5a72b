"""Models that pool counts as they are, with no correction of zero cells."""
