"""Jobs, the records that say which are current, and running those that are not."""
