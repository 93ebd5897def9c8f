"""What the service keeps: rows and chunks in the database, and a folder for each dataset."""
