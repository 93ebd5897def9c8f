"""Relate brain imaging, or any wide table, to behaviour with RRR, CCA and PLS."""
