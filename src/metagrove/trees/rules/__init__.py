"""Rule trees: each split asks up to three conditions at once, and passes a test of its own."""
