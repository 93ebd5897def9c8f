"""Readers of arrays, connectomes, time series and images."""
