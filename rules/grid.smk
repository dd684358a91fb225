# The grid stage.
