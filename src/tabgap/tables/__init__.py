"""What a table is, how a file is read, and the shard format."""
