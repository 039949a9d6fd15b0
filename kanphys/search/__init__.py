"""From a table to a formula."""
