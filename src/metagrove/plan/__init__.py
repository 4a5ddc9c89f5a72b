"""The plan's schema and defaults. Imports no numerical library."""
