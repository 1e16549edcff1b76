"""What `compare`, `tune` and `train` share: their jobs, and the records that they resume from."""
