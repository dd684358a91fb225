"""Training small models on priors, scoring models on tasks, and comparing the priors' scores."""
