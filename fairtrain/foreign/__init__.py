"""The only code that looks inside, fits or calls an estimator that may not be ours."""
