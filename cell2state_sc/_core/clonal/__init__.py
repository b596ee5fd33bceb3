"""What clones show without a fit."""
