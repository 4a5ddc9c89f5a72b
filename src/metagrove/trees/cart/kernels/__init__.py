"""The compiled core: growing trees, and scoring them on held-out rows.

Each file uses only those before it: pointers, lanes, layout, criterion, candidates, nodes,
search, growth. pruning stands apart, and reads what growth wrote.
"""
