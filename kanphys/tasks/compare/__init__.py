"""The three studies of Chen et al. on any table: sparse data, continual learning, and extreme values."""
