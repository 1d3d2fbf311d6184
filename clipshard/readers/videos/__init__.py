"""What the readers that decode source videos share."""
