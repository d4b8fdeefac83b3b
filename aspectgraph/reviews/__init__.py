"""The review tool: a table of reviews in, and answers or a report out."""
