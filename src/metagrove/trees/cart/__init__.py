"""Meta-CART: grow a tree one condition at a time, prune it by cross-validation, and test it."""
