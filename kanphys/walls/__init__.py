"""Layered walls: their exact response, the temperatures around them, and their properties from measurements."""
