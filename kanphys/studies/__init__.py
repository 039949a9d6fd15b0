"""Studies that compare variants of a method."""
