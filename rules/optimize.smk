# The optimize stage.
