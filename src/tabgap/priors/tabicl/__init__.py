"""TabICL's own priors, drawn by the `tabicl` package."""
