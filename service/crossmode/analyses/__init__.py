"""Analyses: functions from a spec and joined data to tables, models and notices."""
