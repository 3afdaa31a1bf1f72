"""What a fitted model, or a set of decisions, does to each group."""
