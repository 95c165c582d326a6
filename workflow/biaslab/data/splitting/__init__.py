"""The one splitter: which rows are related, and draws that keep those on one side."""
