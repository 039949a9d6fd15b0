"""One package for each command, with its options, its result and its job."""
