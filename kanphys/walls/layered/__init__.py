"""AL-PKAN through the layers of a wall, under measured temperatures."""
