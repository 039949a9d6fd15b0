"""A user's file as named columns with units and time; splits; metrics."""
