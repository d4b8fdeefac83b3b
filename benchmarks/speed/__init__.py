"""The parts of the throughput benchmark."""
