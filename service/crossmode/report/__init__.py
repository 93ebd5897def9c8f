"""Results for people: table files, figures and the HTML report."""
