"""The evaluate stage: score every stored candidate, and then let each rule choose."""
