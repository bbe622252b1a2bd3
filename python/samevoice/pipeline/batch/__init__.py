"""Jobs over whole data sets: scores, error rates, features and embeddings."""
