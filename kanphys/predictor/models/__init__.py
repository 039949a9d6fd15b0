"""The predictors that `compare` sets against each other. Each module has a `Model`, which is a `common.Learner`."""
