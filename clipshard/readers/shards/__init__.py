"""What the readers of published shards share."""
