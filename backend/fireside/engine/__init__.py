"""Running a loaded model: turns, the scheduler that batches them, and their thread."""
