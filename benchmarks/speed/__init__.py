"""Timing: any model on any data, and our own cases against their baselines."""
