"""Each kind of data set's labels and its own metric. Training reads those of validation rows."""
