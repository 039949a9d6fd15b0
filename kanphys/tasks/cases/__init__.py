"""Case files, and the data of the built-in cases."""
