"""The compiled likelihoods of counts."""
