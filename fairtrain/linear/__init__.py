"""The linear learners: each validates, calls a solver, and stores the coefficients."""
