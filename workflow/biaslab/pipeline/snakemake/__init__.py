"""What biaslab tells Snakemake, and asks of Slurm."""
