"""From a batch's words to their features."""
