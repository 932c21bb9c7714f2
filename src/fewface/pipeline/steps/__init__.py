"""One module per Snakemake rule, whose ``run(job, out)`` writes into the folder ``out``."""
