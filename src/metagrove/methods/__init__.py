"""One wording of a plan's methods, for the protocol before the data and the report after."""
