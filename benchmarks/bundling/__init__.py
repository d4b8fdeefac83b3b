"""The stages that make the bundled model."""
