"""The genetic search. All but `population` and `evolution` is compiled into the one kernel in `kernel`."""
