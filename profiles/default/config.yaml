# Outputs are named by what they depend on, so Snakemake's own change tracking has nothing to add.
rerun-triggers: [mtime]
drop-metadata: true
# A job writes its manifest last, so an output that has one is complete. With `rerun-incomplete`, a kill
# just after a job's end would make the next run redo that job and nothing else.
ignore-incomplete: true
# The Snakefile takes a lock that the system frees when a run dies; Snakemake's would be left behind.
nolock: true
scheduler: greedy
quiet: [host, reason]
