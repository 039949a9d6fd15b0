"""Laws of time series: sums of sines, response factors and transfer functions."""
