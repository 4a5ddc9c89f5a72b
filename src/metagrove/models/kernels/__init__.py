"""Compiled estimators. One fit, a leave-one-out run and a million simulations all use these."""
