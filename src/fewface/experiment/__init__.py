"""What the Snakefile of a user's project imports."""
