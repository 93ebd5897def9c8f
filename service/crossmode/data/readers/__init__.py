"""Readers turn an uploaded file into a dataset."""
