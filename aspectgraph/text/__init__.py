"""Text as people type it: made fit for a parser, split into words, and searched for terms."""
