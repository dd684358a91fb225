# The fitting stage.
