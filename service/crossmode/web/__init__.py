"""The pages: static files that call the REST API, and the few routes that only they need."""
