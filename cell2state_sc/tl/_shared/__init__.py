"""Steps that several tools take between a stored fit and the core."""
