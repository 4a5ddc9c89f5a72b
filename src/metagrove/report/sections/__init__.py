"""The words, tables and figures of each part of a report."""
