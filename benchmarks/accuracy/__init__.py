"""Held-out R² of `auto` beside scikit-learn's tuned linear models, on the same splits."""
