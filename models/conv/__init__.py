"""The reusable layers."""
