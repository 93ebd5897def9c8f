"""What the tests of association share."""


def label(name):
    return {"dataset": "labels", "column": name}


def column(table, name):
    """One column of a table by component, as (variables or rows, components)."""
    count = len(table["component"].unique())
    return table[name].to_numpy().reshape(count, -1).T
