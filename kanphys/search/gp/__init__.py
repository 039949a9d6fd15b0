"""The genetic search. `evolution`, `hall` and `population` steer; the work is done by the compiled `kernel`."""
