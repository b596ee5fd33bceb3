"""The experiment: clones, times and arms, and the folds, weights and permutations that follow."""
