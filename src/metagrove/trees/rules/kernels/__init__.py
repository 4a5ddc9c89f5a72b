"""The compiled core. Each file uses only those before it: layout, information, scan."""
