"""`batch`: many runs into one folder."""
