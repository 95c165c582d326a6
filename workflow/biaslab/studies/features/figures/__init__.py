"""The figures. Each reads only what the evaluate stage wrote."""
