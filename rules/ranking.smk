# The ranking stage.
