"""What every learner and metric shares: criteria, input rules and the design matrix."""
