"""Pure numerics on numpy and scipy. docs/methods.md gives the formulas."""
