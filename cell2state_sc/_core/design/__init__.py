"""The experiment: its independent units, what became of each clone, and samples of them."""
