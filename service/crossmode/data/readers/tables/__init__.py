"""Readers of tables. Each gives a `Table` of cells, and `labelling` makes a dataset of it."""
