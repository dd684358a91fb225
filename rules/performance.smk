# The performance stage.
