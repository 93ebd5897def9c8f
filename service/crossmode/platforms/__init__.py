"""Fetch data from REDCap, XNAT and listed folders, as files for the readers."""
