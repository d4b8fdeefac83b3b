"""The stages that make the bundled models."""
