"""The functions that join training and inference."""
