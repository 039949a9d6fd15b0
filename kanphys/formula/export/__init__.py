"""A law as code for another tool: one module for each format."""
