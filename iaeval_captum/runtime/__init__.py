"""What all jobs run on: the cache, workers, progress bars and safe terminal text."""
