"""How good a fit and its predictions are, and what sets its groups apart."""
