"""A wall's resistance and properties from measurements."""
