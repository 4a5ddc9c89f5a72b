"""Effect sizes. `effects.formulas` needs numpy and scipy alone."""
