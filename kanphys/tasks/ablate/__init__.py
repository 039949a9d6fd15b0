"""`ablate`: AL-PKAN with one part changed at a time."""
