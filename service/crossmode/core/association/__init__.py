"""The PLS family, CCA and PCA on one pipeline. docs/methods/association.md has the formulas."""
