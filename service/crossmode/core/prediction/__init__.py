"""Linear prediction of several scores. docs/methods/prediction.md gives the formulas."""
