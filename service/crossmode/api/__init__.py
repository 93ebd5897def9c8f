"""The REST API: one module for each resource, whose endpoints only translate."""
