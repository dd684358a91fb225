"""Changes to a prior, what each is worth in training, and the search for the best of them."""
