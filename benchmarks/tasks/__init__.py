"""What is timed. A task turns data into our entry followed by the peers'."""
