keep-going: true  # One method's failure must not stop the others.
rerun-incomplete: true  # After a kill, the same command goes on.
# The Snakefile takes a lock that the system frees when a run dies; Snakemake's would be left behind.
nolock: true
scheduler: greedy
quiet: [host]
