"""What is built on the maps: the embedding, support, vertices and predictions."""
